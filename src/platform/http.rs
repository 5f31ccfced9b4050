//! The HTTP client, for the auditor's endpoint and for updates. Its calls block.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use url::Url;

/// The settings for a client. With `is_local`, it uses no proxy.
pub fn client(is_local: bool, timeout: Duration) -> ConfigBuilder<AgentScope> {
    #[expect(deprecated, reason = "the provider with post-quantum suites needs a larger C library")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // The system's roots include those of a company's TLS proxy.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
        .timeout_global(Some(timeout));
    if is_local { config.proxy(None) } else { config }
}

pub fn get(url: &Url, timeout: Duration) -> Result<impl Read + use<>, ureq::Error> {
    let agent = client(is_loopback(url), timeout).user_agent("drawbridge").build().new_agent();
    Ok(agent.get(url.as_str()).call()?.into_body().into_reader())
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// These run only on Linux, because other systems have no variable that adds a root certificate.
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;
    use std::process::Command;

    use rustls::pki_types::PrivateKeyDer;
    use rustls::{ServerConfig, ServerConnection, StreamOwned};

    use super::*;

    /// Returns the server's address, and its certificate as PEM.
    fn start_server() -> (String, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "as above")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let certificate = identity.cert.der();
        let config = Arc::new(config.with_single_cert(vec![certificate.clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("https://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let connection = ServerConnection::new(config.clone()).unwrap();
                let mut stream = StreamOwned::new(connection, socket);
                if stream.read(&mut [0; 4096]).is_ok() {
                    stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
                }
            }
        });
        let base64 = data_encoding::BASE64.encode(certificate);
        (address, format!("-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n"))
    }

    /// The test runs itself again as the client, to give that its own environment.
    #[test]
    fn a_server_is_trusted_only_if_the_system_trusts_it() {
        if let Ok(address) = std::env::var("TEST_SERVER") {
            return drop(get(&address.parse().unwrap(), Duration::from_secs(30)).unwrap());
        }
        let [(address, own_root), (_, other_root)] = [start_server(), start_server()];
        let is_trusted = |root: String| {
            let roots = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&roots, root).unwrap();
            let mut client = Command::new(std::env::current_exe().unwrap());
            client.arg("a_server_is_trusted_only").env_clear().env("TEST_SERVER", &address);
            client.env("SSL_CERT_FILE", roots.path()).output().unwrap().status.success()
        };
        assert_eq!([own_root, other_root].map(is_trusted), [true, false]);
    }
}
