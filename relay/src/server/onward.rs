//! Dials another relay for a computer that hides its address.

use std::net::{IpAddr, Ipv4Addr};

use tokio::time::{Instant, timeout_at};

use crate::client::{Connector, ask};
use crate::limits::DIAL_TIME;
use crate::link::Link;
use crate::wire::{Dial, Message};
use crate::{Address, Error, Transport};

/// How close to the relay an address is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    Public,
    Private,
    Loopback,
}

/// Always a plain dial, so a pipe never takes a third relay. Nothing that `asker` chose is sent
/// until the other relay has proved its key.
pub async fn dial(
    connector: &Connector,
    asker: IpAddr,
    relay: &Address,
    dial: Dial,
    prefer: Transport,
) -> Result<Link, Error> {
    let deadline = Instant::now() + DIAL_TIME;
    let mut addresses = connector.resolve(relay, deadline).await;
    addresses.retain(|address| may_dial(asker, address.ip()));
    let connected = connector.connect(relay.key(), &addresses, prefer, deadline).await;
    // One answer for every failure, so that it says little about what is at that address.
    let (mut link, _) = connected.map_err(|_| Error::OnwardUnreachable)?;
    match timeout_at(deadline, ask(&mut link, &Message::Dial(dial))).await {
        Ok(Ok(())) => Ok(link),
        Ok(Err(reason @ (Error::NotThere | Error::Busy))) => Err(reason),
        Ok(Err(_)) => Err(Error::OnwardUnreachable),
        Err(_) => Err(Error::NotThere),
    }
}

/// Nobody gets closer to the relay's own network than they already are.
pub(crate) fn may_dial(asker: IpAddr, target: IpAddr) -> bool {
    nearness(target).is_some_and(|target| target <= nearness(asker).unwrap_or(Nearness::Public))
}

/// `None` for an address that is never dialled.
fn nearness(ip: IpAddr) -> Option<Nearness> {
    match ip.to_canonical() {
        ip if ip.is_loopback() => Some(Nearness::Loopback),
        IpAddr::V4(ip) => match ip.octets() {
            [0, ..] | [169, 254, ..] | [224..=255, ..] => None,
            [100, 64..128, ..] | [192, 0, 0, _] => Some(Nearness::Private),
            _ if ip.is_private() => Some(Nearness::Private),
            _ => Some(Nearness::Public),
        },
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64 reaches the IPv4 address in the last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                nearness(Ipv4Addr::from_bits(ip.to_bits() as u32).into())
                    .filter(|&nearness| nearness == Nearness::Public)
            }
            [0x2000..0x4000, ..] => Some(Nearness::Public),
            _ if ip.is_unique_local() => Some(Nearness::Private),
            _ => None,
        },
    }
}
