//! Keeps other sites and other localhost ports away from every route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use url::Url;

pub struct OriginCheck {
    own: Site,
    tunnel: Option<Site>,
}

struct Site {
    page: Url,
    origin: String,
    host: String,
}

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Not `no-referrer`, under which some browsers send `Origin: null` from the page itself.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

impl OriginCheck {
    pub fn new(page: &Url, tunnel: Option<&Url>) -> Arc<Self> {
        Arc::new(Self { own: Site::of(page), tunnel: tunnel.map(Site::of) })
    }

    /// The response for a request that is not from the page, or `None` to serve it.
    fn refusal_for(&self, request: &Request) -> Option<Response> {
        let values = |name| request.headers().get_all(name).iter().collect::<Vec<_>>();
        let (hosts, origins) = (values(header::HOST), values(header::ORIGIN));
        let reading = matches!(*request.method(), Method::GET | Method::HEAD);
        for site in [&self.own].into_iter().chain(&self.tunnel) {
            // Browsers name the origin of everything but a plain read.
            let own_origin = origins == [&site.origin] || (origins.is_empty() && reading);
            if own_origin && hosts == [&site.host] {
                return None;
            }
            let by_address = ["127.0.0.1", "[::1]"].map(|ip| site.host.replace("localhost", ip));
            if own_origin && reading && by_address.iter().any(|host| hosts == [host]) {
                return Some(Redirect::temporary(site.page.as_str()).into_response());
            }
        }
        let refusal = format!(
            "This page is only served as {}\nTo use it through a forwarded port, start Drawbridge \
             with --page-origin and the address in your browser.\n",
            self.own.page
        );
        Some((StatusCode::FORBIDDEN, refusal).into_response())
    }
}

impl Site {
    fn of(page: &Url) -> Self {
        let origin = page.origin().ascii_serialization();
        let host = origin.trim_start_matches("http://").to_owned();
        Self { page: page.clone(), origin, host }
    }
}

pub async fn check_and_add_headers(
    State(check): State<Arc<OriginCheck>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check.refusal_for(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}
