//! Asks the router to forward a port to the node's own, by PCP, NAT-PMP or UPnP.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::time::Duration;

use crab_nat::{InternetProtocol, PortMappingOptions, PortMappingType, TimeoutConfig, natpmp};
use igd_next::{AddAnyPortError, Gateway, PortMappingProtocol, RequestError, SearchOptions};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::address::is_public;
use crate::shared_conditions::SharedConditions;

/// The default route: its router, and the node's own address on that router's network.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Uplink {
    router: IpAddr,
    own: SocketAddr,
}

enum Lease {
    Pcp(crab_nat::PortMapping),
    Upnp { gateway: Box<Gateway>, port: u16, seconds: u32 },
}

/// How long a mapping is requested for. After a crash, it expires by itself.
const LEASE_SECONDS: u32 = 20 * 60;
const PERMANENT: u32 = 0;
/// UPnP's error code for a router that grants only permanent leases. `igd_next` gives this error a
/// name only for routers that lack `AddAnyPortMapping`.
const ONLY_PERMANENT_LEASES: u16 = 725;
const MIN_RENEW_DELAY: Duration = Duration::from_secs(30);
const RENEW_EVERY: Duration = Duration::from_secs(LEASE_SECONDS as u64 / 2);
/// The mapping's label. The whole LAN can read the router's list of mappings, so it identifies
/// nobody.
const DESCRIPTION: &str = "peer-to-peer";
const REQUEST_TIMEOUTS: TimeoutConfig = TimeoutConfig {
    initial_timeout: Duration::from_millis(250),
    max_retries: 1,
    max_retry_timeout: None,
};

/// Keeps a port mapping until `stop`, and then releases it.
pub async fn keep(port: u16, shared_conditions: SharedConditions, stop: CancellationToken) {
    let mut held: Option<(Uplink, Lease)> = None;
    let keeping = async {
        loop {
            let network_changed = shared_conditions.next_change();
            let uplink = spawn_blocking(move || Uplink::find(port)).await.ok().flatten();
            let mut outside = None;
            if let Some((_, lease)) = held.as_mut().filter(|(old, _)| Some(*old) == uplink) {
                outside = lease.renew(uplink).await;
            }
            if outside.is_none() {
                held = None;
                shared_conditions.update(|conditions| conditions.mapped = None);
                if let Some(uplink) = uplink
                    && let Some(lease) = Lease::take(uplink).await
                {
                    outside = held.insert((uplink, lease)).1.external_address().await;
                }
            }
            // Behind a second router, the first one's external address is not reachable from the
            // internet.
            shared_conditions.update(|conditions| {
                conditions.mapped = outside.filter(|address| is_public(address.ip()))
            });
            let wait = held.as_ref().map_or(RENEW_EVERY, |(_, lease)| lease.renew_after());
            timeout(wait, network_changed).await.ok();
        }
    };
    stop.run_until_cancelled(keeping).await;
    shared_conditions.update(|conditions| conditions.mapped = None);
    if let Some((_, lease)) = held {
        lease.release().await;
    }
}

impl Uplink {
    /// Returns `None` if there is no default route, or if this computer has a public address and so
    /// no router of its own.
    fn find(port: u16) -> Option<Self> {
        let interface = netdev::get_default_interface().ok()?;
        let router = *interface.gateway?.ipv4.first()?;
        let own = interface.ipv4.iter().find(|network| network.contains(&router))?.addr();
        (!is_public(own.into())).then_some(Self { router: router.into(), own: (own, port).into() })
    }
}

impl Lease {
    async fn take(Uplink { router, own }: Uplink) -> Option<Self> {
        let options = PortMappingOptions {
            lifetime_seconds: Some(LEASE_SECONDS),
            timeout_config: Some(REQUEST_TIMEOUTS),
            external_port: None,
        };
        let (port, udp) = (NonZeroU16::new(own.port())?, InternetProtocol::Udp);
        if let Ok(mapping) =
            crab_nat::PortMapping::new(router.into(), own.ip(), udp, port, options).await
        {
            return Some(Self::Pcp(mapping));
        }
        let mut search = SearchOptions::default();
        (search.bind_addr, search.timeout) = ((own.ip(), 0).into(), Some(Duration::from_secs(3)));
        let gateway = upnp(|| igd_next::search_gateway(search)).await?;
        // Any device on the LAN can answer the search.
        (gateway.addr.ip() == router).then_some(())?;
        upnp(move || {
            let udp = PortMappingProtocol::UDP;
            let (port, seconds) = match gateway.add_any_port(udp, own, LEASE_SECONDS, DESCRIPTION) {
                // A crash leaves a permanent mapping behind. With the same port, the next start
                // takes it over instead of adding another.
                Err(
                    AddAnyPortError::OnlyPermanentLeasesSupported
                    | AddAnyPortError::RequestError(RequestError::ErrorCode(
                        ONLY_PERMANENT_LEASES,
                        _,
                    )),
                ) => match gateway.add_port(udp, own.port(), own, PERMANENT, DESCRIPTION) {
                    Ok(()) => (Ok(own.port()), PERMANENT),
                    Err(_) => (gateway.add_any_port(udp, own, PERMANENT, DESCRIPTION), PERMANENT),
                },
                port => (port, LEASE_SECONDS),
            };
            port.map(|port| Self::Upnp { gateway: Box::new(gateway), port, seconds })
        })
        .await
    }

    async fn external_address(&self) -> Option<SocketAddr> {
        match self {
            Self::Pcp(mapping) => {
                let ip = match mapping.mapping_type() {
                    PortMappingType::Pcp { external_ip, .. } => external_ip.to_canonical(),
                    PortMappingType::NatPmp => {
                        natpmp::external_address(mapping.gateway(), Some(REQUEST_TIMEOUTS))
                            .await
                            .ok()?
                            .into()
                    }
                };
                Some((ip, mapping.external_port().get()).into())
            }
            Self::Upnp { gateway, port, .. } => {
                let gateway = gateway.clone();
                Some((upnp(move || gateway.get_external_ip()).await?, *port).into())
            }
        }
    }

    async fn renew(&mut self, uplink: Option<Uplink>) -> Option<SocketAddr> {
        match self {
            Self::Pcp(mapping) => mapping.renew().await.ok()?,
            &mut Self::Upnp { ref gateway, port, seconds } => {
                let (gateway, own) = (gateway.clone(), uplink?.own);
                let udp = PortMappingProtocol::UDP;
                upnp(move || gateway.add_port(udp, port, own, seconds, DESCRIPTION)).await?;
            }
        }
        self.external_address().await
    }

    /// A router may grant less time than it was asked for.
    fn renew_after(&self) -> Duration {
        match self {
            Self::Pcp(mapping) => Duration::from_secs(u64::from(mapping.lifetime() / 2))
                .clamp(MIN_RENEW_DELAY, RENEW_EVERY),
            Self::Upnp { .. } => RENEW_EVERY,
        }
    }

    async fn release(self) {
        match self {
            Self::Pcp(mapping) => drop(mapping.try_drop().await),
            Self::Upnp { gateway, port, .. } => {
                upnp(move || gateway.remove_port(PortMappingProtocol::UDP, port)).await;
            }
        }
    }
}

/// Runs a blocking UPnP call on another thread, and logs its error.
async fn upnp<T: Send + 'static, E: std::fmt::Display + Send + 'static>(
    call: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Option<T> {
    let result = spawn_blocking(call).await.ok()?;
    result.inspect_err(|error| tracing::debug!("UPnP failed: {:?}", error.to_string())).ok()
}
