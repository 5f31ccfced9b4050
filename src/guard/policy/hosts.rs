//! Hosts and URLs.

use std::net::IpAddr;

use super::in_list;

/// The host of a URL, of `user@host:path` or of `host:port`.
pub fn host(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or_default(),
        // A list of hosts is not any one of them.
        None if host == "::1" || host.contains(',') => host,
        None => host.split(':').next().unwrap_or_default(),
    }
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    in_list(&host, "localhost localhost. host.docker.internal (localdb)")
        || host.ends_with(".localhost")
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// A URL without its login, query and fragment.
pub fn plain_url(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    format!(
        "{scheme}://{}{}",
        authority.rsplit('@').next().unwrap_or_default(),
        path.trim_end_matches('/')
    )
}

/// The host of `host:path` or of a URL, where a local path could stand as well.
pub fn remote(path: &str) -> Option<&str> {
    let (before, _) = path.split_once(':')?;
    (before.len() > 1 && !before.contains('/') && before != "file").then(|| host(path))
}
