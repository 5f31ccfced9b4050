//! `settings.json`. An agent can edit that file, so nothing in it grants power and every number
//! has a built-in range.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Name;
use super::limits::{MAX_ADDRESSES, MAX_HOLD};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub notify: bool,
    /// Whether the person's own agents are told what has arrived.
    pub nudge_agents: bool,
    /// Lowers the file size limit that is set on the page. It cannot raise that limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_file_bytes: Option<u64>,
    pub limits: Limits,
    pub network: NetworkSettings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    pub messages_per_minute: BoundedNumber<1, 6_000>,
    /// How many of one peer's requests can wait as cards.
    pub waiting_per_peer: BoundedNumber<1, 100>,
    /// How long a card waits before it expires.
    pub waiting_seconds: BoundedNumber<1, { 7 * DAY }>,
    /// How long the node keeps trying to deliver something.
    pub queued_seconds: BoundedNumber<1, { 30 * DAY }>,
    pub invite_seconds: BoundedNumber<1, DAY>,
    /// The minimum keeps an agent from erasing History by editing the file.
    pub history_items: BoundedNumber<100, 50_000>,
    pub sign_in_seconds: BoundedNumber<1, DAY>,
    pub wrong_passphrases: BoundedNumber<1, 10>,
    pub lockout_seconds: BoundedNumber<30, 3_600>,
    pub run_seconds: BoundedNumber<1, DAY>,
    pub test_seconds: BoundedNumber<1, DAY>,
    /// How long to wait for the second check, or for the auditor.
    pub check_seconds: BoundedNumber<1, 600>,
    pub hold_seconds: BoundedNumber<1, { MAX_HOLD.as_secs() as u32 }>,
    pub runs_at_once: BoundedNumber<1, 8>,
    pub runs_per_peer_per_day: BoundedNumber<1, 1_000>,
    /// How many agents in a row may pass a question on before it becomes a card.
    pub forwards: BoundedNumber<1, 20>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NetworkSettings {
    /// The UDP port for peers. Zero lets the node choose one and keep it.
    pub port: u16,
    pub congestion: Congestion,
    /// The TCP port that files are fetched from. Zero takes any that is free.
    pub tcp_port: u16,
    pub bulk: FileTransport,
    pub dht: bool,
    /// Replaces the DHT's public entry points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<AddressList>,
    pub mdns: bool,
    pub port_mapping: bool,
    /// Where this computer can be reached, such as a port that its router forwards.
    pub addresses: AddressList,
    /// Where paired computers can be reached, by their names here.
    pub peers: BTreeMap<Name, AddressList>,
}

/// At most [`MAX_ADDRESSES`] addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<HostPort>")]
pub struct AddressList(pub Vec<HostPort>);

/// An IP address or a DNS name, with a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPort(String);

/// The transport for files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileTransport {
    /// TCP where it is reachable and faster.
    #[default]
    Auto,
    Quic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Congestion {
    #[default]
    Bbr,
    Cubic,
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct BoundedNumber<const MIN: u32, const MAX: u32>(u32);

const DAY: u32 = 24 * 60 * 60;

/// Parses a settings file as editors save it: with a byte order mark, comments or trailing commas.
pub fn parse_settings<T: DeserializeOwned>(file: &[u8]) -> Result<T, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    // Parse twice, because only deserialising from a `Value` can name the key that is at fault.
    let value: serde_json::Value = json5::from_str(&text).map_err(|error| error.to_string())?;
    if !value.is_object() {
        return Err("expected an object, such as {}".to_owned());
    }
    let _: T = serde_path_to_error::deserialize(value).map_err(|error| error.to_string())?;
    json5::from_str(&text).map_err(|error| error.to_string())
}

impl Settings {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        parse_settings(file)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            notify: true,
            nudge_agents: true,
            max_file_bytes: None,
            limits: Limits::default(),
            network: NetworkSettings::default(),
        }
    }
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            port: 0,
            congestion: Congestion::default(),
            tcp_port: 0,
            bulk: FileTransport::default(),
            dht: true,
            bootstrap: None,
            mdns: true,
            port_mapping: true,
            addresses: AddressList::default(),
            peers: BTreeMap::new(),
        }
    }
}

impl NetworkSettings {
    pub fn addresses_of_peer(&self, peer: &Name) -> impl Iterator<Item = &HostPort> {
        let listed = self.peers.iter().filter(|(name, _)| name.matches(peer.as_str()));
        listed.flat_map(|(_, addresses)| &addresses.0)
    }
}

impl TryFrom<Vec<HostPort>> for AddressList {
    type Error = String;

    fn try_from(addresses: Vec<HostPort>) -> Result<Self, String> {
        match addresses.len() {
            0..=MAX_ADDRESSES => Ok(Self(addresses)),
            _ => Err(format!("list at most {MAX_ADDRESSES} addresses")),
        }
    }
}

impl HostPort {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for HostPort {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let text = typed.trim();
        let is_name = |host: &str| {
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        match text.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
            Some((host, Ok(1..))) if is_name(host) || text.parse::<SocketAddr>().is_ok() => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(format!(
                "{typed:?} is not a host with a port, such as \"192.0.2.1:47800\", \
                 \"[2001:db8::1]:47800\" or \"desk.example.org:47800\""
            )),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            messages_per_minute: BoundedNumber(60),
            waiting_per_peer: BoundedNumber(20),
            waiting_seconds: BoundedNumber(DAY),
            queued_seconds: BoundedNumber(7 * DAY),
            invite_seconds: BoundedNumber(DAY),
            history_items: BoundedNumber(2_000),
            sign_in_seconds: BoundedNumber(DAY / 2),
            wrong_passphrases: BoundedNumber(5),
            lockout_seconds: BoundedNumber(60),
            run_seconds: BoundedNumber(DAY / 6),
            test_seconds: BoundedNumber(30 * 60),
            check_seconds: BoundedNumber(120),
            // This is under the ten minutes that clients give a hook by default.
            hold_seconds: BoundedNumber(540),
            runs_at_once: BoundedNumber(3),
            runs_per_peer_per_day: BoundedNumber(100),
            forwards: BoundedNumber(5),
        }
    }
}

impl<const MIN: u32, const MAX: u32> BoundedNumber<MIN, MAX> {
    pub fn count(self) -> usize {
        self.0 as usize
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0.into())
    }
}

impl<const MIN: u32, const MAX: u32> TryFrom<f64> for BoundedNumber<MIN, MAX> {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if number.fract() != 0.0 || !(f64::from(MIN)..=f64::from(MAX)).contains(&number) {
            return Err(format!("{number} is not a whole number from {MIN} to {MAX}"));
        }
        Ok(Self(number as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_read_however_an_editor_saved_it() {
        let clean = r#"{"limits": {"waitingPerPeer": 3}}"#;
        let expected = Settings::parse(clean.as_bytes()).unwrap();
        assert_eq!(expected.limits.waiting_per_peer.count(), 3);
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            format!("\u{feff}{clean}").into_bytes(),
            b"// mine\r\n{\"limits\": {\r\n\"waitingPerPeer\": 3, /* few */ },\r\n}\r\n".to_vec(),
            utf16,
        ] {
            assert_eq!(Settings::parse(&file).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (file, named) in [
            (r#"{"Notify": true}"#, "unknown field `Notify`"),
            (r#"{"limits": {"waitingPerPear": 3}}"#, "unknown field `waitingPerPear`"),
            (r#"{"limits": {"historyItems": "9"}}"#, "limits.historyItems"),
            (r#"{"limits": {"lockoutSeconds": 0}}"#, "limits.lockoutSeconds: 0 is not a whole"),
            (r#"{"limits": {"wrongPassphrases": 999}}"#, "from 1 to 10"),
            (r#"{"notify": true, "notify": false}"#, "duplicate field `notify`"),
            ("{\n\"notify\": true\n\"limits\": {}}", "line 3"),
            (r#"{"network": {"addresses": ["192.0.2.1"]}}"#, "is not a host with a port"),
            (r#"{"network": {"peers": {"sam": ["fd00::1:9"]}}}"#, "network.peers.sam[0]"),
            (r#"{"network": {"bootstrap": ["udp://a:1"]}}"#, "network.bootstrap[0]"),
            ("[]", "expected an object"),
        ] {
            let error = Settings::parse(file.as_bytes()).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }
}
