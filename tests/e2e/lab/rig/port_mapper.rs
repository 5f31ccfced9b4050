use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{Namespace, Program, Router};

#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    /// PCP, together with its predecessor NAT-PMP.
    Pcp,
    Upnp,
    /// UPnP as on older routers, which refuse every lease that would expire.
    PermanentUpnp,
}

const HTTP_PORT: u16 = 5000;
const ONLY_PERMANENT_LEASES: &str = r#"<?xml version="1.0"?>
<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault>
<faultcode>s:Client</faultcode><faultstring>UPnPError</faultstring>
<detail><UPnPError xmlns="urn:schemas-upnp-org:control-1-0"><errorCode>725</errorCode>
<errorDescription>OnlyPermanentLeasesSupported</errorDescription></UPnPError></detail>
</s:Fault></s:Body></s:Envelope>"#;

/// miniupnpd on a router whose model can map ports.
pub struct PortMapper {
    router: Namespace,
    _daemon: Program,
    _folder: tempfile::TempDir,
}

impl PortMapper {
    pub fn start(router: &Router, mapping: Mapping) -> Self {
        let (router, folder) = (router.outside.namespace.clone(), tempfile::tempdir().unwrap());
        let offers = |is_offered| if is_offered { "yes" } else { "no" };
        let settings = [
            "ext_ifname=eth0",
            "listening_ip=lan",
            &format!("enable_natpmp={}", offers(mapping == Mapping::Pcp)),
            &format!("enable_upnp={}", offers(mapping != Mapping::Pcp)),
            &format!("secure_mode={}", offers(mapping != Mapping::PermanentUpnp)),
            &format!("http_port={HTTP_PORT}"),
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
            Mapping::Upnp | Mapping::PermanentUpnp => "HTTP listening",
        });
        if mapping == Mapping::PermanentUpnp {
            refuse_expiring_leases(&router);
        }
        Self { router, _daemon: daemon, _folder: folder }
    }

    pub fn mapped_ports(&self) -> usize {
        self.router.nft("list chain inet filter prerouting_miniupnpd").matches("dnat").count()
    }
}

/// miniupnpd has no such setting, so its requests pass through a filter.
fn refuse_expiring_leases(router: &Namespace) {
    router.enter();
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    router.nft(&format!(
        "add rule inet filter prerouting iifname lan tcp dport {HTTP_PORT} redirect to :{port}"
    ));
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = filter(client)));
}

fn filter(mut client: TcpStream) -> std::io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(&client), String::new());
    while reader.read_line(&mut request)? > 2 {}
    let length_in = |line: &str| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    reader.take(request.lines().find_map(length_in).unwrap_or(0)).read_to_string(&mut request)?;
    if request.contains("<NewLeaseDuration>") && !request.contains("<NewLeaseDuration>0<") {
        let head = "HTTP/1.1 500 Internal Server Error\r\nConnection: close";
        return write!(client, "{head}\r\n\r\n{ONLY_PERMANENT_LEASES}");
    }
    let mut daemon = TcpStream::connect((client.local_addr()?.ip(), HTTP_PORT))?;
    daemon.write_all(request.as_bytes())?;
    std::io::copy(&mut daemon, &mut client).map(drop)
}
