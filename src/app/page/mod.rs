//! The approval page's server: its files and its API, on this computer only.

mod api;
mod clients;
mod formatting;
mod highlight;
mod json;
mod markdown;
mod origin_check;
mod other_computers;
mod projects;
mod relay;
mod sign_in;
mod teams;
mod touches;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, OnceLock};

use anyhow::anyhow;
use axum::Router;
use axum::extract::{Path, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};
use tokio::net::TcpListener;
use tower::ServiceExt;
use url::Url;

use crate::node::{Node, UnlockHandle};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../ui");

/// The page's port, held on both loopback addresses so that no other program can be `localhost`.
pub struct Listeners {
    port: u16,
    sockets: Vec<TcpListener>,
}

/// A page that is being served. It shows as locked until it is given its node.
pub struct Page(Arc<OnceLock<Router>>);

impl Page {
    /// Switches from the locked page's routes to the node's full API.
    pub fn open(&self, node: Node) {
        self.0.get_or_init(|| api::routes(node));
    }
}

/// Parses what a person types for the page's address through a forwarded port.
pub fn forwarded_address(typed: &str) -> Result<Url, String> {
    let typed = typed.trim().to_ascii_lowercase();
    let place =
        typed.strip_prefix("http://").unwrap_or(&typed).split('/').next().unwrap_or_default();
    let port = ["localhost:", "127.0.0.1:", ""].iter().find_map(|host| place.strip_prefix(host));
    match port.and_then(|port| port.parse().ok()) {
        Some(port @ 1..) => Ok(address(port)),
        _ => Err("passkeys work only on localhost, so give it as http://localhost:PORT".to_owned()),
    }
}

/// The page's address. It uses the name `localhost`, because passkeys refuse an IP address.
pub fn address(port: u16) -> Url {
    format!("http://localhost:{port}/ui").parse().expect("the address is valid for any port")
}

impl Listeners {
    /// Port 0 takes any free port.
    pub async fn bind(port: u16) -> anyhow::Result<Self> {
        Self::bind_both(port).await.map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "Port {port} is in use by another program. Close that, or choose another port with --port."
            ),
            _ => anyhow!("Cannot listen on port {port}: {error}. Choose another with --port."),
        })
    }

    async fn bind_both(port: u16) -> io::Result<Self> {
        let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let port = ipv4.local_addr()?.port();
        match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
            Ok(ipv6) => Ok(Self { port, sockets: vec![ipv4, ipv6] }),
            Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
            Err(_no_ipv6) => Ok(Self { port, sockets: vec![ipv4] }),
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn serve(self, tunnel: Option<&Url>, unlock_handle: UnlockHandle) -> Page {
        let check = origin_check::OriginCheck::new(&address(self.port), tunnel);
        let (page, locked) = (Page(Arc::default()), sign_in::locked_routes(unlock_handle));
        let open = page.0.clone();
        let api = tower::service_fn(move |request: Request| {
            open.get().unwrap_or(&locked).clone().oneshot(request)
        });
        let router = Router::new()
            .route("/", get(async || Redirect::temporary("/ui")))
            .route("/ui", get(async || file("index.html")))
            .route("/ui/", get(async || Redirect::temporary("/ui")))
            .route("/ui/clients.json", get(async || axum::Json(clients::known_clients())))
            .route("/ui/{*name}", get(async |Path(name): Path<String>| file(&name)))
            .nest_service("/api", api)
            .layer(axum::middleware::from_fn_with_state(
                check,
                origin_check::check_and_add_headers,
            ));
        for socket in self.sockets {
            tokio::spawn(axum::serve(socket, router.clone()).into_future());
        }
        page
    }
}

fn file(name: &str) -> Response {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    match FILES.get_file(name) {
        Some(file) => ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
