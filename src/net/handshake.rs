//! Noise XX with fresh keys for each pipe. Each side then signs the handshake with its identity.

use std::time::{Duration, Instant};

use drawbridge_model::limits::MAX_GREETING_BYTES;
use drawbridge_model::{Bytes, Digest, Identity, PublicKey, Signature};
use serde::{Deserialize, Serialize};
use snow::HandshakeState;
use tokio::io::{AsyncRead, AsyncWrite};
use zeroize::Zeroizing;

use super::pipe::{BoxedReader, BoxedWriter, read_record, write_record};
use super::{Pipe, PipeError};

/// A pipe whose other end has proved that it holds `key`. Whether that key is paired is not decided
/// here.
pub struct Authenticated {
    pub pipe: Pipe,
    pub key: PublicKey,
    /// The Noise handshake hash, which is unique to this pipe.
    pub handshake: Digest,
    /// How long the Noise messages took, which is about one round trip.
    pub round_trip: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KeyProof {
    pub key: PublicKey,
    pub signature: Signature,
}

/// The two roles sign different labels, so that a signature cannot be reflected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Dialer,
    Listener,
}

const PATTERN: &str = "Noise_XX_25519_ChaChaPoly_SHA256";
const PROTOCOL_VERSION: u8 = 1;
const MAX_HANDSHAKE_BYTES: usize = 512;

/// The dialer's side of the handshake. It reveals this computer's key only after the listener has
/// proved that it holds `expected`.
pub async fn initiate(
    reading: impl AsyncRead + Send + Unpin + 'static,
    writing: impl AsyncWrite + Send + Unpin + 'static,
    identity: &Identity,
    expected: PublicKey,
) -> Result<Authenticated, PipeError> {
    let began = Instant::now();
    let (mut pipe, handshake) =
        noise(Box::new(reading), Box::new(writing), Role::Dialer, expected).await?;
    let round_trip = began.elapsed();
    if receive_proof(&mut pipe, Role::Listener, &handshake).await? != expected {
        return Err(PipeError::WrongKey);
    }
    pipe.writer.send(&KeyProof::new(identity, Role::Dialer, &handshake)).await?;
    Ok(Authenticated { pipe, key: expected, handshake, round_trip })
}

/// The listener's side of the handshake.
pub async fn respond(
    reading: impl AsyncRead + Send + Unpin + 'static,
    writing: impl AsyncWrite + Send + Unpin + 'static,
    identity: &Identity,
) -> Result<Authenticated, PipeError> {
    let began = Instant::now();
    let (mut pipe, handshake) =
        noise(Box::new(reading), Box::new(writing), Role::Listener, identity.public_key()).await?;
    let round_trip = began.elapsed();
    pipe.writer.send(&KeyProof::new(identity, Role::Listener, &handshake)).await?;
    let key = receive_proof(&mut pipe, Role::Dialer, &handshake).await?;
    Ok(Authenticated { pipe, key, handshake, round_trip })
}

/// Runs the Noise handshake, and returns the pipe and the handshake hash. The listener's key is in
/// the prologue, so a scanner that does not know the key is never shown it.
pub(super) async fn noise(
    mut reading: BoxedReader,
    mut writing: BoxedWriter,
    role: Role,
    listener: PublicKey,
) -> Result<(Pipe, Digest), PipeError> {
    let mut state = start(role, listener)?;
    let mut buffer = [0; MAX_HANDSHAKE_BYTES];
    while !state.is_handshake_finished() {
        if state.is_my_turn() {
            let length = state.write_message(&[PROTOCOL_VERSION], &mut buffer)?;
            write_record(&mut writing, &buffer[..length]).await?;
        } else {
            let record = read_record(&mut reading, MAX_HANDSHAKE_BYTES).await?;
            let record = record.ok_or(PipeError::Oversized(MAX_HANDSHAKE_BYTES))?;
            // The two sides use the lower of their versions, and every later version must still
            // support the first.
            if state.read_message(&record, &mut buffer)? == 0 || buffer[0] < PROTOCOL_VERSION {
                return Err(PipeError::Malformed);
            }
        }
    }
    let hash = state.get_handshake_hash().try_into().expect("the pattern's hash is SHA-256");
    Ok((Pipe::new(reading, writing, state.into_stateless_transport_mode()?), Bytes(hash)))
}

fn start(role: Role, listener: PublicKey) -> Result<HandshakeState, snow::Error> {
    let prologue = [b"drawbridge".as_slice(), &listener.0.0].concat();
    let secret = Zeroizing::new(Bytes::<32>::random());
    let builder =
        snow::Builder::new(PATTERN.parse()?).prologue(&prologue)?.local_private_key(&secret.0)?;
    match role {
        Role::Dialer => builder.build_initiator(),
        Role::Listener => builder.build_responder(),
    }
}

async fn receive_proof(
    pipe: &mut Pipe,
    role: Role,
    handshake: &Digest,
) -> Result<PublicKey, PipeError> {
    let KeyProof { key, signature } = pipe.reader.receive(MAX_GREETING_BYTES).await?;
    key.signed(&role.statement(handshake), &signature).then_some(key).ok_or(PipeError::WrongKey)
}

impl KeyProof {
    pub fn new(identity: &Identity, role: Role, handshake: &Digest) -> Self {
        Self { key: identity.public_key(), signature: identity.sign(&role.statement(handshake)) }
    }
}

impl Role {
    fn statement(self, handshake: &Digest) -> Vec<u8> {
        let label: &[u8] = match self {
            // The spelling is part of the protocol.
            Self::Dialer => b"drawbridge dialler",
            Self::Listener => b"drawbridge listener",
        };
        [label, &handshake.0].concat()
    }
}
