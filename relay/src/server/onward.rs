//! Dials another relay for a computer that hides its address.

use std::net::{IpAddr, Ipv4Addr};

use tokio::time::{Instant, timeout_at};

use crate::client::{Connector, send_request};
use crate::limits::DIAL_TIMEOUT;
use crate::link::Link;
use crate::wire::{Dial, Message};
use crate::{Address, Error, Transport};

/// The scope of an IP address, ordered from the farthest from the relay to the nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AddressScope {
    Public,
    Private,
    Loopback,
}

/// Opens a pipe at `relay` for the client at `asker`. It always sends a plain dial, so a pipe never
/// passes through a third relay. Nothing that the client chose is sent until `relay` has proved its
/// key.
pub async fn dial(
    connector: &Connector,
    asker: IpAddr,
    relay: &Address,
    dial: Dial,
    prefer: Transport,
) -> Result<Link, Error> {
    let deadline = Instant::now() + DIAL_TIMEOUT;
    let mut addresses = connector.resolve(relay, deadline).await;
    addresses.retain(|address| may_dial(asker, address.ip()));
    let connected = connector.connect(relay.key(), &addresses, prefer, deadline).await;
    // Every failure gives the same error, so that the asker learns little about what is at that
    // address.
    let (mut link, _) = connected.map_err(|_| Error::OnwardUnreachable)?;
    match timeout_at(deadline, send_request(&mut link, &Message::Dial(dial))).await {
        Ok(Ok(())) => Ok(link),
        Ok(Err(reason @ (Error::NotThere | Error::Busy))) => Err(reason),
        Ok(Err(_)) => Err(Error::OnwardUnreachable),
        Err(_) => Err(Error::NotThere),
    }
}

/// A client may have the relay dial a private or loopback address only if it connected from one
/// itself. This keeps outsiders from reaching into the relay's own network.
pub(crate) fn may_dial(asker: IpAddr, target: IpAddr) -> bool {
    scope_of(target).is_some_and(|target| target <= scope_of(asker).unwrap_or(AddressScope::Public))
}

/// Returns `None` for an address that is never dialed.
fn scope_of(ip: IpAddr) -> Option<AddressScope> {
    match ip.to_canonical() {
        ip if ip.is_loopback() => Some(AddressScope::Loopback),
        IpAddr::V4(ip) => match ip.octets() {
            [0, ..] | [169, 254, ..] | [224..=255, ..] => None,
            [100, 64..128, ..] | [192, 0, 0, _] => Some(AddressScope::Private),
            _ if ip.is_private() => Some(AddressScope::Private),
            _ => Some(AddressScope::Public),
        },
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64 reaches the IPv4 address in the last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                scope_of(Ipv4Addr::from_bits(ip.to_bits() as u32).into())
                    .filter(|&scope| scope == AddressScope::Public)
            }
            [0x2000..0x4000, ..] => Some(AddressScope::Public),
            _ if ip.is_unique_local() => Some(AddressScope::Private),
            _ => None,
        },
    }
}
