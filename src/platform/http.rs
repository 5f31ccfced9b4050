//! The HTTP client, for the auditor's endpoint and for updates. Its calls block.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;
use url::Url;

pub fn client(is_local: bool, timeout: Duration) -> ConfigBuilder<AgentScope> {
    #[expect(deprecated, reason = "the provider with post-quantum suites needs a larger C library")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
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
