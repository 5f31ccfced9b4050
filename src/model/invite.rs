//! The invite code. `docs/protocol.md` gives its layout.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use zeroize::ZeroizeOnDrop;

use super::limits::{MAX_ADDRESSES, MAX_PASTED_INVITE_BYTES};
use super::team::TeamId;
use super::{BASE32, Bytes, Digest, Name, Problem, PublicKey, RelayAddress};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invite {
    pub key: PublicKey,
    pub secret: InviteSecret,
    /// What the inviter calls itself.
    pub name: Name,
    pub addresses: Vec<SocketAddr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relay: Option<RelayAddress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<InviteTeam>,
}

/// The team that the inviter will add the joiner to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InviteTeam {
    pub id: TeamId,
    pub name: Name,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ZeroizeOnDrop)]
pub struct InviteSecret(Bytes<16>);

const PREFIX: &str = "drb1";
const GROUP_BYTES: usize = 5;
const GROUP_CHARS: usize = 8;
const CHECKSUM_BYTES: usize = 4;
const FIELD_END: u8 = 0;
const FIELD_NAME: u8 = 1;
const FIELD_ADDRESS: u8 = 2;
const FIELD_RELAY: u8 = 3;
const FIELD_TEAM: u8 = 4;

impl Invite {
    /// The text that the inviter passes on, which starts with `drb1-`.
    pub fn code(&self) -> String {
        let mut bytes = [&[0][..], &self.key.0.0, &self.secret.0.0].concat();
        let mut add_field = |tag: u8, value: &[u8]| {
            bytes.extend([tag, value.len() as u8]);
            bytes.extend(value);
        };
        add_field(FIELD_NAME, self.name.as_str().as_bytes());
        for address in self.addresses.iter().take(MAX_ADDRESSES) {
            let ip = match address.ip() {
                IpAddr::V4(ip) => ip.octets().to_vec(),
                IpAddr::V6(ip) => ip.octets().to_vec(),
            };
            add_field(FIELD_ADDRESS, &[&ip, &address.port().to_be_bytes()[..]].concat());
        }
        if let Some(relay) = &self.relay {
            let (key, port) = (relay.key().0, relay.port().to_be_bytes());
            add_field(FIELD_RELAY, &[&key[..], &port, relay.host().as_bytes()].concat());
        }
        if let Some(InviteTeam { id, name }) = &self.team {
            add_field(FIELD_TEAM, &[&id.0[..], name.as_str().as_bytes()].concat());
        }
        Self::pack(bytes)
    }

    /// Turns bytes into a code. It fills in the length, which is the first byte, and adds the
    /// checksum.
    pub(crate) fn pack(mut bytes: Vec<u8>) -> String {
        let groups = (bytes.len() + CHECKSUM_BYTES).div_ceil(GROUP_BYTES);
        bytes.resize(groups * GROUP_BYTES - CHECKSUM_BYTES, FIELD_END);
        bytes[0] = groups as u8;
        bytes.extend(&Digest::of(&bytes).0[..CHECKSUM_BYTES]);
        let groups = bytes.chunks(GROUP_BYTES).map(|group| BASE32.encode(group));
        [PREFIX.to_owned()].into_iter().chain(groups).collect::<Vec<_>>().join("-")
    }

    /// Finds the invite in pasted text, however a chat app has reformatted it. Only letters and
    /// digits count, and the code states its own length, so any words after it are ignored.
    pub fn find(pasted: &str) -> Result<Self, Problem> {
        if pasted.len() > MAX_PASTED_INVITE_BYTES {
            return Err(Problem::InviteTooLong);
        }
        let mut symbols: String = pasted.nfkc().filter(char::is_ascii_alphanumeric).collect();
        symbols.make_ascii_lowercase();
        if !symbols.contains(PREFIX) {
            return Err(Problem::InviteMissing);
        }
        symbols
            .match_indices(PREFIX)
            .find_map(|(start, _)| Self::decode(&symbols.as_bytes()[start + PREFIX.len()..]))
            .ok_or(Problem::InviteDamaged)
    }

    fn decode(symbols: &[u8]) -> Option<Self> {
        let groups = *BASE32.decode(symbols.get(..GROUP_CHARS)?).ok()?.first()?;
        let bytes = BASE32.decode(symbols.get(..usize::from(groups) * GROUP_CHARS)?).ok()?;
        let (body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
        if !Digest::of(body).0.starts_with(checksum) {
            return None;
        }
        let (key, rest) = body.get(1..)?.split_first_chunk()?;
        let (secret, mut fields) = rest.split_first_chunk()?;
        let mut name = None;
        let mut addresses = Vec::new();
        let mut relay = None;
        let mut team = None;
        while let [tag, length, rest @ ..] = fields
            && *tag != FIELD_END
        {
            let (value, rest) = rest.split_at_checked(usize::from(*length))?;
            match *tag {
                FIELD_NAME => name = str::from_utf8(value).ok()?.parse().ok(),
                FIELD_ADDRESS => addresses.push(decode_address(value)?),
                FIELD_RELAY => relay = Some(decode_relay(value)?),
                FIELD_TEAM => team = Some(decode_team(value)?),
                _ => {}
            }
            fields = rest;
        }
        addresses.truncate(MAX_ADDRESSES);
        let (key, secret) = (PublicKey(Bytes(*key)), InviteSecret(Bytes(*secret)));
        Some(Self { key, secret, name: name?, addresses, relay, team })
    }
}

fn decode_address(value: &[u8]) -> Option<SocketAddr> {
    let (ip, port) = value.split_last_chunk()?;
    let ip = match ip.len() {
        4 => IpAddr::from(<[u8; 4]>::try_from(ip).ok()?),
        _ => IpAddr::from(<[u8; 16]>::try_from(ip).ok()?),
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

fn decode_relay(value: &[u8]) -> Option<RelayAddress> {
    let (key, rest) = value.split_first_chunk()?;
    let (port, host) = rest.split_first_chunk()?;
    let (key, port) = (drawbridge_relay_types::Key(*key), u16::from_be_bytes(*port));
    RelayAddress::new(key, str::from_utf8(host).ok()?, port).ok()
}

fn decode_team(value: &[u8]) -> Option<InviteTeam> {
    let (id, name) = value.split_first_chunk()?;
    Some(InviteTeam { id: Bytes(*id), name: str::from_utf8(name).ok()?.parse().ok()? })
}

impl InviteSecret {
    pub fn random() -> Self {
        Self(Bytes::random())
    }

    /// Proves knowledge of the secret for one handshake, so an intercepted proof is useless
    /// elsewhere.
    pub fn proof(&self, handshake: &Digest) -> Digest {
        self.derive("drawbridge join", &handshake.0)
    }

    pub(super) fn derive(&self, purpose: &str, context: &[u8]) -> Digest {
        Digest::keyed(&self.0.0, &[purpose.as_bytes(), context])
    }
}

impl std::fmt::Debug for InviteSecret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("InviteSecret")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn invite() -> Invite {
        Invite {
            key: PublicKey(Bytes([7; 32])),
            secret: InviteSecret(Bytes([9; 16])),
            name: "Alice-2".parse().unwrap(),
            addresses: vec!["192.168.1.5:47800".parse().unwrap(), "[fd00::5]:9".parse().unwrap()],
            relay: None,
            team: Some(InviteTeam { id: Bytes([5; 16]), name: "core".parse().unwrap() }),
        }
    }

    #[test]
    fn an_invite_survives_chat_apps() {
        let code = invite().code();
        assert!(code.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')));
        let wrapped = |joint: &str| {
            let lines = code.as_bytes().chunks(37).map(|line| str::from_utf8(line).unwrap());
            lines.collect::<Vec<_>>().join(joint)
        };
        let wide = |c: char| char::from_u32(c as u32 + 0xfee0).unwrap();
        for pasted in [
            code.clone(),
            code.to_uppercase(),
            code.replace('-', "\u{2013}"),
            code.replace('-', ""),
            code.replace('-', "\u{200b}-\u{ad}"),
            code.chars().map(wide).collect(),
            wrapped("\r\n"),
            wrapped("\n> "),
            format!("\u{201c}{code}\u{201d}"),
            format!("```\n{code}\n```"),
            format!("Here is my drb1 code: {code} and tell me when you have joined."),
        ] {
            assert_eq!(Invite::find(&pasted), Ok(invite()), "{pasted}");
        }
    }

    #[test]
    fn any_changed_or_missing_symbol_is_reported_as_damage() {
        let code = invite().code();
        for (at, symbol) in code.char_indices().skip(PREFIX.len()).filter(|&(_, c)| c != '-') {
            let other = if symbol == 'x' { "y" } else { "x" };
            for replacement in [other, ""] {
                let damaged = [&code[..at], replacement, &code[at + 1..]].concat();
                assert_eq!(Invite::find(&damaged), Err(Problem::InviteDamaged), "{damaged}");
            }
        }
        assert_eq!(Invite::find("hello"), Err(Problem::InviteMissing));
        assert_eq!(Invite::find(&"drb1".repeat(5000)), Err(Problem::InviteTooLong));
    }

    proptest! {
        #![proptest_config(drawbridge_test_support::seeded())]

        #[test]
        fn any_invite_is_found_between_any_words(
            name in "[a-z][a-zA-Z0-9-]{0,31}",
            addresses in prop::collection::vec(any::<(IpAddr, u16)>(), 0..=MAX_ADDRESSES),
            relay in prop::option::of(r"[a-z]{1,60}(\.[a-z]{1,45}){0,3}|192\.0\.2\.1|\[fd00::1\]"),
            before in ".{0,40}",
            after in "( .{0,40})?",
        ) {
            let addresses = addresses.into_iter().map(SocketAddr::from).collect();
            let key = crate::Identity::from_seed(&Bytes([1; 32])).public_key();
            let relay = relay.map(|host| format!("{key}@{host}:443").parse().unwrap());
            let invite = Invite { name: name.parse().unwrap(), addresses, relay, ..invite() };
            let pasted = format!("{before}{}{after}", invite.code());
            prop_assert_eq!(Invite::find(&pasted), Ok(invite));
        }
    }
}
