use super::{Namespace, Program, Router};

#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    /// PCP, together with its predecessor NAT-PMP.
    Pcp,
    Upnp,
}

/// miniupnpd on a router whose model can map ports.
pub struct PortMapper {
    router: Namespace,
    _daemon: Program,
    _folder: tempfile::TempDir,
}

impl PortMapper {
    pub fn start(router: &Router, mapping: Mapping) -> Self {
        let (router, folder) = (router.outside.namespace.clone(), tempfile::tempdir().unwrap());
        let offers = |protocol| if mapping == protocol { "yes" } else { "no" };
        let settings = [
            "ext_ifname=eth0",
            "listening_ip=lan",
            &format!("enable_natpmp={}", offers(Mapping::Pcp)),
            &format!("enable_upnp={}", offers(Mapping::Upnp)),
            "secure_mode=yes",
            "uuid=00000000-0000-4000-8000-000000000001",
            "allow 1024-65535 192.168.0.0/16 1024-65535\n",
        ];
        let file = folder.path().join("miniupnpd.conf");
        std::fs::write(&file, settings.join("\n")).unwrap();
        let mut command = router.command("miniupnpd");
        command.arg("-d").arg("-f").arg(file).arg("-P").arg(folder.path().join("pid"));
        let mut daemon = Program::start(&mut command);
        daemon.await_output(match mapping {
            Mapping::Pcp => "Listening for NAT-PMP/PCP",
            Mapping::Upnp => "HTTP listening",
        });
        Self { router, _daemon: daemon, _folder: folder }
    }

    pub fn has_mapped_a_port(&self) -> bool {
        self.router.nft("list chain inet filter prerouting_miniupnpd").contains("dnat")
    }
}
