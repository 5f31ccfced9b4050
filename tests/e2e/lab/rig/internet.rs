//! ```text
//! host ── home router ── provider ── backbone ── provider ── home router ── host
//!                                    │      │
//!                                 server   DHT
//! ```
//!
//! The backbone has no default route, so whatever is addressed beyond the lab ends there.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use super::{Dht, Host, LongLine, Namespace, Program, Router, RouterModel};

/// An address range that is reserved for benchmarks.
const PUBLIC: &str = "198.18";
/// miniupnpd maps no port on an address of any reserved range.
const UNRESERVED: &str = "11.0";
/// Between two homes, a round trip takes 60 ms and fails 4 times in 100.
const HOME_LINE: LongLine = LongLine { delay: Duration::from_millis(15), loss: 0.01 };

pub struct Internet {
    pub backbone: Namespace,
    pub dht: Dht,
    /// Between the backbone and the provider of each new home. With `None`, nothing is lost.
    pub home_line: Option<LongLine>,
    lines: AtomicU8,
    delay_lines: Mutex<Vec<Program>>,
    /// Kept, so that a scenario need only hold its hosts.
    routers: Mutex<Vec<Namespace>>,
}

impl Internet {
    pub fn new() -> Self {
        let backbone = Namespace::forwarding();
        let dht = Dht::simulated(&backbone);
        let (delay_lines, routers) = Default::default();
        Self {
            backbone,
            dht,
            home_line: Some(HOME_LINE),
            lines: AtomicU8::new(1),
            delay_lines,
            routers,
        }
    }

    /// A host with a public address and no firewall.
    pub fn server(&self) -> Host {
        let line = self.next_line();
        Host::public(&self.backbone, &format!("line{line}"), &format!("{PUBLIC}.{line}"))
    }

    pub fn home(&self, model: RouterModel) -> Router {
        let (line, provider) = (self.next_line(), Namespace::forwarding());
        let block = format!("{}.{line}", if model.can_map_ports { UNRESERVED } else { PUBLIC });
        let (trunk, trunk6) = (format!("198.19.{}", 100 + line), format!("2001:db8:ffff:{line}"));
        let block6 = format!("2001:db8:{line}");
        let port = format!("line{line}");
        match self.home_line {
            Some(long_line) => {
                let program = self.backbone.connect_distant(&port, &provider, "trunk", long_line);
                self.delay_lines.lock().unwrap().push(program);
            }
            None => self.backbone.connect(&port, &provider, "trunk"),
        }
        self.backbone.ip(&format!(
            "address add {trunk}.1/24 dev line{line}
             address add {trunk6}::1/64 dev line{line}
             route add {block}.0/24 via {trunk}.2
             route add {block6}::/48 via {trunk6}::2"
        ));
        provider.ip(&format!(
            "address add {trunk}.2/24 dev trunk
             address add {trunk6}::2/64 dev trunk
             route add default via {trunk}.1
             route add default via {trunk6}::1"
        ));
        let router = Router::new(Host::public(&provider, "customer", &block), model);
        if model.has_ipv6 {
            provider.ip(&format!(
                "address add {block6}::1/64 dev customer
                 route add {block6}:1::/64 via {block6}::2"
            ));
        }
        self.routers.lock().unwrap().extend([provider, router.outside.namespace.clone()]);
        if model.has_ipv6 { router.with_ipv6(&block6) } else { router }
    }

    /// Hosts that are each in a home network of their own.
    pub fn hosts_behind(&self, models: [RouterModel; 2]) -> [Host; 2] {
        models.map(|model| self.home(model).host())
    }

    /// A home whose provider translates addresses too.
    pub fn home_behind(&self, carrier: RouterModel, model: RouterModel) -> Router {
        let router =
            Router::new(self.home(RouterModel { lan: "100.64.0", ..carrier }).host(), model);
        self.routers.lock().unwrap().push(router.outside.namespace.clone());
        router
    }

    fn next_line(&self) -> u8 {
        self.lines.fetch_add(1, Ordering::Relaxed)
    }
}
