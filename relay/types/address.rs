//! `KEY@HOST:PORT`: where a relay is, and the key that it must prove.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Key;
use crate::key::is_quote_or_space;

pub const DEFAULT_PORT: u16 = 47801;
const MAX_HOST_BYTES: usize = 200;
const MAX_LABEL_BYTES: usize = 63;

/// A relay's address, in canonical form. It is always safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    key: Key,
    host: String,
    port: u16,
}

/// Why an address is invalid. No message repeats the input, which may have come from an untrusted
/// source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error(
        "A relay's address has the form KEY@HOST:PORT. Copy all of it from what `drawbridge relay` \
         prints."
    )]
    Form,
    #[error(
        "The relay's key, before the @, must be 64 hexadecimal digits. Copy it again from what \
         `drawbridge relay` prints."
    )]
    Key,
    #[error(
        "The relay's host must be an IPv4 address, an IPv6 address in [brackets], or a DNS name \
         of at most {MAX_HOST_BYTES} ASCII letters, digits, dots and dashes. Give any other name \
         in its xn-- form."
    )]
    Host,
    /// The address is unspecified, such as `0.0.0.0`, or multicast.
    #[error("No computer can be reached at that IP address. Give the one that others dial.")]
    NoSingleHost,
    #[error("The relay's port must be a number from 1 to 65535. Leave it out for {DEFAULT_PORT}.")]
    Port,
}

impl Address {
    pub fn new(key: Key, host: &str, port: u16) -> Result<Self, AddressError> {
        let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let ip = match bracketed {
            Some(inner) => Some(IpAddr::V6(inner.parse().map_err(|_| AddressError::Host)?)),
            None => host.parse::<IpAddr>().ok(),
        };
        let host = match ip.map(|ip| ip.to_canonical()) {
            Some(ip) if ip.is_unspecified() || ip.is_multicast() => {
                return Err(AddressError::NoSingleHost);
            }
            Some(ip) => ip.to_string(),
            None => dns_name(host).ok_or(AddressError::Host)?,
        };
        if port == 0 {
            return Err(AddressError::Port);
        }
        Ok(Self { key, host, port })
    }

    /// Parses `HOST` or `HOST:PORT`.
    pub fn at(key: Key, host_and_port: &str, default_port: u16) -> Result<Self, AddressError> {
        if host_and_port.contains('/') {
            return Err(AddressError::Host);
        }
        match host_and_port.rsplit_once(':') {
            // In an IPv6 address without brackets, the last group might be meant as the port.
            Some((host, _)) if host.contains(':') && !host.starts_with('[') => {
                Err(AddressError::Host)
            }
            Some((host, port)) if !host_and_port.ends_with(']') => {
                Self::new(key, host, port.parse().map_err(|_| AddressError::Port)?)
            }
            _ => Self::new(key, host_and_port, default_port),
        }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    /// Returns the host. An IPv6 address is returned without its brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

fn dns_name(host: &str) -> Option<String> {
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=MAX_LABEL_BYTES).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    // Resolvers take `10.1` and `0x7f000001` for IP addresses, which a reader would not.
    let last = name.rsplit('.').next()?;
    let numeric = last.bytes().all(|byte| byte.is_ascii_digit()) || last.starts_with("0x");
    (name.len() <= MAX_HOST_BYTES && name.split('.').all(is_label) && !numeric).then_some(name)
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.to_ascii_lowercase();
        let mut words = text.split(is_quote_or_space).filter(|word| !word.is_empty()).peekable();
        for command in ["$", "drawbridge", "use-relay"] {
            words.next_if_eq(&command);
        }
        // Drop punctuation that ends a sentence, inside or outside the quotes.
        let mut words = words.map(|word| word.trim_end_matches(['.', ',']));
        let address = words.next().ok_or(AddressError::Form)?;
        if words.any(|word| !word.is_empty()) {
            return Err(AddressError::Form);
        }
        let (key, host_and_port) = address.split_once('@').ok_or(AddressError::Form)?;
        Self::at(key.parse().map_err(|_| AddressError::Key)?, host_and_port, DEFAULT_PORT)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, host, port } = self;
        match host.parse::<Ipv6Addr>() {
            Ok(_) => write!(f, "{key}@[{host}]:{port}"),
            Err(_) => write!(f, "{key}@{host}:{port}"),
        }
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
