//! TLS 1.3 for both transports. The relay presents its raw public key (RFC 7250), which clients
//! pin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme,
};
use zeroize::Zeroizing;

use crate::{Key, Secret, Signer};

const ALPN: &[u8] = b"drawbridge-relay";
/// The DER that comes before an Ed25519 key's 32 bytes (RFC 8410).
const PUBLIC_KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const SECRET_KEY_PREFIX: &[u8] =
    b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Accepts only one key, and records whether a server presented a different one.
#[derive(Debug)]
pub struct PinnedKey {
    key: Key,
    saw_wrong_key: AtomicBool,
}

/// How a client checks the server.
#[derive(Debug)]
enum Verifier {
    Pinned(Arc<PinnedKey>),
    /// This is used only by [`unauthenticated_tls_client`].
    AnyCertificate,
}

/// A TLS client that accepts any server, and so protects nothing. It is for direct QUIC connections
/// between nodes, where QUIC requires TLS but the Noise handshake inside it authenticates the peer.
pub fn unauthenticated_tls_client() -> ClientConfig {
    client_config(provider(), Verifier::AnyCertificate)
}

pub fn server(secret: &Secret) -> ServerConfig {
    server_presenting(secret.key(), secret)
}

/// A server that presents `key` and signs with `secret`. The two belong together, except in tests.
pub(crate) fn server_presenting(key: Key, secret: &Secret) -> ServerConfig {
    let pkcs8 = Zeroizing::new([SECRET_KEY_PREFIX, secret.seed()].concat());
    let signing = rustls::crypto::ring::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(&**pkcs8))
        .expect("every seed is an Ed25519 key");
    let presented = Arc::new(CertifiedKey::new(vec![public_key_info(key).into()], signing));
    let mut config = ServerConfig::builder_with_provider(Arc::new(relay_provider()))
        .with_protocol_versions(&[&TLS13])
        .expect("the suites are those of TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(presented)));
    config.alpn_protocols = vec![ALPN.to_vec()];
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    config
}

impl PinnedKey {
    pub fn new(key: Key) -> Arc<Self> {
        Arc::new(Self { key, saw_wrong_key: AtomicBool::new(false) })
    }

    pub fn client(self: &Arc<Self>) -> Arc<ClientConfig> {
        let mut config = client_config(relay_provider(), Verifier::Pinned(self.clone()));
        config.alpn_protocols = vec![ALPN.to_vec()];
        Arc::new(config)
    }

    pub fn saw_wrong_key(&self) -> bool {
        self.saw_wrong_key.load(Ordering::Relaxed)
    }
}

fn client_config(provider: CryptoProvider, verifier: Verifier) -> ClientConfig {
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(&[&TLS13])
        .expect("the provider has suites for TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    config.enable_sni = false;
    config
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self {
            Self::Pinned(pin) if presented.as_ref() != public_key_info(pin.key) => {
                pin.saw_wrong_key.store(true, Ordering::Relaxed);
                Err(CertificateError::ApplicationVerificationFailure.into())
            }
            Self::Pinned(_) | Self::AnyCertificate => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self {
            Self::Pinned(pin) => {
                let algorithms = provider().signature_verification_algorithms;
                let key = public_key_info(pin.key).into();
                verify_tls13_signature_with_raw_key(message, &key, signature, &algorithms)
            }
            Self::AnyCertificate => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        use SignatureScheme::*;
        match self {
            Self::Pinned(_) => vec![ED25519],
            Self::AnyCertificate => {
                vec![ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, ED25519, RSA_PSS_SHA256]
            }
        }
    }

    fn requires_raw_public_keys(&self) -> bool {
        matches!(self, Self::Pinned(_))
    }
}

fn public_key_info(key: Key) -> Vec<u8> {
    [PUBLIC_KEY_PREFIX, &key.0].concat()
}

fn relay_provider() -> CryptoProvider {
    // The fastest cipher comes first, because every byte of a pipe passes through it four times.
    let cipher_suites =
        vec![cipher_suite::TLS13_AES_128_GCM_SHA256, cipher_suite::TLS13_CHACHA20_POLY1305_SHA256];
    CryptoProvider { cipher_suites, ..provider() }
}

fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "it lacks post-quantum suites, as do the pipes inside it")]
    let defaults = rustls::crypto::ring::default_provider();
    // The fastest group comes first, because anyone can make a server perform a key exchange.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..defaults }
}
