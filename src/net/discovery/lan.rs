//! Finds computers on the LAN by mDNS. An announcement has a random name, and one tag for each
//! computer that is being looked for. Only that computer can tell its tag from random data.

use std::net::SocketAddr;
use std::time::Duration;

use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::{Bytes, PublicKey, RendezvousSide, RendezvousSides};
use mdns_sd::{ResolvedService, ServiceDaemon, ServiceEvent, ServiceInfo};

use crate::NetworkScope;
use crate::shared_conditions::SharedConditions;

/// Dropping this ends the daemon's thread and closes its sockets.
struct Daemon(ServiceDaemon);

const SERVICE: &str = "_drawbridge._udp.local.";
const TAG_DIGITS: usize = 16;
/// This many tags fit in one packet.
const TAGS_PER_ANNOUNCEMENT: usize = 48;
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// Announces this computer, and records the addresses of those that it finds. Never returns.
pub async fn search(
    searches: Vec<(Option<PublicKey>, RendezvousSides)>,
    port: u16,
    shared_conditions: SharedConditions,
) {
    loop {
        if let Err(error) = announce_and_browse(&searches, port, &shared_conditions).await {
            tracing::debug!("mDNS failed: {error}");
        }
        tokio::time::sleep(TRY_AGAIN_AFTER).await;
    }
}

async fn announce_and_browse(
    searches: &[(Option<PublicKey>, RendezvousSides)],
    port: u16,
    shared_conditions: &SharedConditions,
) -> mdns_sd::Result<()> {
    let daemon = Daemon(ServiceDaemon::new()?);
    for batch in searches.chunks(TAGS_PER_ANNOUNCEMENT) {
        let name = Bytes::<8>::random().to_string();
        let tags: Vec<_> = batch.iter().map(|(_, sides)| (tag(&sides.ours, &name), "")).collect();
        let host = format!("{name}.local.");
        let mut service = ServiceInfo::new(SERVICE, &name, &host, (), port, &tags[..])?;
        service.set_requires_probe(false);
        daemon.0.register(service.enable_addr_auto())?;
    }
    let events = daemon.0.browse(SERVICE)?;
    while let Ok(event) = events.recv_async().await {
        let ServiceEvent::ServiceResolved(service) = event else { continue };
        let name = service.fullname.split('.').next().unwrap_or_default();
        for (peer, sides) in searches {
            if service.get_property(&tag(&sides.theirs, name)).is_some() {
                shared_conditions
                    .update_peer(*peer, |peer| peer.discovered.nearby = addresses_of(&service));
            }
        }
    }
    Ok(())
}

/// A tag depends on the announcement's name, so that two announcements cannot be matched by their
/// tags.
fn tag(announcer: &RendezvousSide, name: &str) -> String {
    announcer.derive("mdns tag", name.as_bytes()).to_string()[..TAG_DIGITS].to_owned()
}

fn addresses_of(service: &ResolvedService) -> Vec<SocketAddr> {
    let all = service.addresses.iter().map(|ip| SocketAddr::new(ip.to_ip_addr(), service.port));
    let mut addresses: Vec<_> =
        all.filter(|&address| NetworkScope::Network.may_dial(address)).collect();
    addresses.sort();
    addresses.truncate(MAX_ADDRESSES);
    addresses
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.shutdown().ok();
    }
}
