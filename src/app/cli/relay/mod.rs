//! `drawbridge relay`: runs a relay, and keeps its list of admitted computers.

mod teams;

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use clap::{Args, Subcommand};
use drawbridge_model::team::TeamId;
use drawbridge_platform::Home;
use drawbridge_relay::{
    Address, AdmittedKeys, AllowList, DEFAULT_BUFFER_MIB, DEFAULT_PORT, Folder, Key, Label, Limits,
    MailStore, Secret, Server, Signer, read_health,
};
use serde_json::json;
use teams::AdmittedTeams;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::process::{protect_memory, stop_signal};
use super::{Format, say};

#[derive(Args)]
pub struct Options {
    #[arg(long, value_name = "ADDR", value_parser = parse_listen)]
    #[arg(help = format!(
        "Where to listen, on UDP and TCP: IP:PORT, IP or PORT [default: all addresses, port \
         {DEFAULT_PORT}]"
    ))]
    listen: Option<Listen>,
    /// The name or address that other computers dial, if it is not this computer's own
    #[arg(long, value_name = "HOST[:PORT]", value_parser = parse_public_address)]
    address: Option<String>,
    /// Where to serve /health and /metrics, on loopback [default: a free port]
    #[arg(long, value_name = "ADDR", value_parser = parse_health)]
    health: Option<SocketAddr>,
    /// Keep no mail for computers that are away
    #[arg(long)]
    no_mail: bool,
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(64..))]
    #[arg(help = format!("The ceiling on all buffers together [default: {DEFAULT_BUFFER_MIB}]"))]
    buffer_mib: Option<u32>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Admit a computer; this takes effect at once in a running relay
    Allow {
        /// The computer's key, as `drawbridge id` prints it there
        key: Key,
        /// A name to show in the list
        #[arg(long, value_name = "NAME")]
        label: Option<Label>,
    },
    /// List the admitted computers
    List(Format),
    /// Stop admitting a computer, and end its connections
    Remove {
        /// The computer's key, as `relay list` prints it
        key: Key,
    },
    /// Admit whoever is in a team, following its roster
    AllowTeam {
        /// The team's id, as `drawbridge team list` prints it
        id: TeamId,
    },
    /// Stop admitting a team's members
    RemoveTeam { id: TeamId },
    /// Show the running relay's address and counters; exits 1 if it is not running
    Status(Format),
}

#[derive(Clone, Copy)]
struct Listen {
    /// `None` is every address, of both IP versions if the system has them.
    ip: Option<IpAddr>,
    port: u16,
}

const NOBODY_ADMITTED: &str =
    "Nobody is admitted yet. Run `drawbridge id` on each computer, then here:";

pub async fn run(home: &Home, options: Options) -> anyhow::Result<ExitCode> {
    let folder = Folder::at(home.path().join("relay"));
    let serving = options.listen.is_some()
        || options.address.is_some()
        || options.health.is_some()
        || options.no_mail
        || options.buffer_mib.is_some();
    match options.action {
        None => serve(home, &folder, options).await?,
        Some(_) if serving => {
            bail!(
                "--listen, --address, --health, --no-mail and --buffer-mib are for running the \
                 relay. Leave them out."
            )
        }
        Some(Action::Allow { key, label }) => allow(&folder.allow_list(), key, label)?,
        Some(Action::List(format)) => list(home, &folder.allow_list(), format)?,
        Some(Action::Remove { key }) => remove(&folder.allow_list(), key)?,
        Some(Action::AllowTeam { id }) => {
            AdmittedTeams::of(home).allow(id)?;
            say!(
                "Admitted the team {id}. The relay learns its members from one that is admitted by its \
                 key, once an admin has clicked \"Give the team my relay\"."
            );
        }
        Some(Action::RemoveTeam { id }) => {
            AdmittedTeams::of(home).remove(id)?;
            say!("Removed the team {id}.");
        }
        Some(Action::Status(format)) => return status(home, &folder, format).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(home: &Home, folder: &Folder, options: Options) -> anyhow::Result<()> {
    protect_memory()?;
    // The relay keeps its key private by file modes, which Windows lacks.
    #[cfg(windows)]
    drawbridge_platform::create_private_folder(&home.path().join("relay"))?;
    let Some(lock) = folder.lock()? else {
        bail!(
            "A relay is already running for {}. Stop it first, or give this one another --home.",
            home.path().display()
        );
    };
    let secret = folder.secret(&lock)?;
    let (listed, following) = folder.allow_list().follow()?;
    let teams = AdmittedTeams::of(home);
    let members = teams.read().into_iter().flat_map(|roster| roster.members().into_keys());
    let at_start = members.map(|key| Key(key.0.0)).chain(listed.borrow().clone()).collect();
    let (admit, admitted): (_, AdmittedKeys) = watch::channel(at_start);
    let is_nobody_admitted = admitted.borrow().is_empty();
    let listen = options.listen.unwrap_or(Listen { ip: None, port: DEFAULT_PORT });
    let mail = (!options.no_mail).then(|| folder.mail(&lock)).transpose()?;
    let limits = limits(options.buffer_mib.unwrap_or(DEFAULT_BUFFER_MIB));
    let server = bind(listen, &secret, admitted, limits, mail)?;
    let health = options.health.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    let health = TcpListener::bind(health).await.map_err(|error| {
        anyhow!("Cannot serve the health check on {health}: {error}. Choose another --health.")
    })?;

    let bound = server.local_address();
    let guessed = options.address.is_none() && bound.ip().is_unspecified();
    let address = match &options.address {
        Some(place) => Address::at(secret.key(), place, bound.port())?,
        None if guessed => Address::new(secret.key(), &own_ip(bound).to_string(), bound.port())?,
        None => Address::new(secret.key(), &bound.ip().to_string(), bound.port())?,
    };
    folder.announce(&lock, &address, health.local_addr()?)?;
    let stop = stop_signal()?;

    say!("The relay listens on {bound}, UDP and TCP.");
    say!("Health check: http://{}/health", health.local_addr()?);
    if is_nobody_admitted {
        say!("{NOBODY_ADMITTED} {} allow KEY", command(home));
    }
    if guessed {
        say!(
            "{} is this computer's own address. If others reach it by another, or by a name, \
             start it with --address HOST.",
            address.host()
        );
    }
    say!("On each admitted computer, run:");
    say!("drawbridge use-relay {address}");

    let monitor = server.monitor();
    let following_teams = teams.follow(listed, server.rosters(), admit);
    tokio::select! {
        () = server.run(stop) => Ok(()),
        never = following => match never {},
        never = following_teams => match never {},
        result = monitor.serve(health) => result.context("The health check failed"),
    }
}

fn limits(buffer_mib: u32) -> Limits {
    let limits = Limits::within(super::process::raise_descriptor_limit(), buffer_mib);
    if limits.connections() < Limits::within(u64::MAX, buffer_mib).connections() {
        tracing::warn!(
            "The limit on open files leaves room for {} connections. Raise it (ulimit -n) for \
             more.",
            limits.connections()
        );
    }
    limits
}

fn bind(
    Listen { ip, port }: Listen,
    secret: &Secret,
    admitted: AdmittedKeys,
    limits: Limits,
    mail: Option<MailStore>,
) -> anyhow::Result<Server> {
    let on = |ip: IpAddr| {
        Server::bind((ip, port).into(), secret, admitted.clone(), limits.clone(), mail.clone())
    };
    let bound = match ip {
        Some(ip) => on(ip),
        None => on(Ipv6Addr::UNSPECIFIED.into()).or_else(|error| match error.kind() {
            ErrorKind::AddrInUse => Err(error),
            _ => on(Ipv4Addr::UNSPECIFIED.into()),
        }),
    };
    bound.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("Port {port} is in use by another program. Choose another with --listen.")
        }
        ErrorKind::AddrNotAvailable => anyhow!(
            "This computer does not have the address in --listen. If a router forwards that \
             address here, give it as --address instead."
        ),
        ErrorKind::PermissionDenied => {
            anyhow!("This user may not listen on port {port}. Choose one above 1023 with --listen.")
        }
        _ => anyhow!("Cannot listen on port {port}: {error}. Check --listen."),
    })
}

/// The address of this computer that most others can reach.
fn own_ip(bound: SocketAddr) -> IpAddr {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let usable = interfaces
        .filter(|interface| !interface.is_loopback() && !interface.is_link_local())
        .map(|interface| interface.ip());
    let rank = |ip: &IpAddr| match ip {
        IpAddr::V4(ip) if ip.is_private() || matches!(ip.octets(), [100, 64..128, ..]) => 2,
        IpAddr::V4(_) => 0,
        IpAddr::V6(ip) if ip.is_unique_local() => 3,
        IpAddr::V6(_) => 1,
    };
    let served = usable.filter(|ip| ip.is_ipv4() || bound.is_ipv6());
    served.min_by_key(rank).unwrap_or(Ipv4Addr::LOCALHOST.into())
}

fn allow(list: &AllowList, key: Key, label: Option<Label>) -> anyhow::Result<()> {
    match list.allow(key, label)? {
        true => say!("Admitted {key}."),
        false => say!("{key} was already admitted."),
    }
    warn_of_bad_lines(list)
}

fn remove(list: &AllowList, key: Key) -> anyhow::Result<()> {
    if !list.remove(key)? {
        warn_of_bad_lines(list)?;
        bail!(
            "{} does not admit that key. `relay list` shows those it does.",
            list.path().display()
        );
    }
    say!("Removed {key}.");
    warn_of_bad_lines(list)
}

fn list(home: &Home, list: &AllowList, format: Format) -> anyhow::Result<()> {
    let listing = list.read()?;
    let teams = AdmittedTeams::of(home).read();
    let rows = listing
        .entries
        .iter()
        .map(|entry| (entry.key.to_string(), entry.label.as_ref().map(Label::to_string)));
    if format.json {
        let admitted: Vec<_> =
            rows.map(|(key, label)| json!({ "key": key, "label": label })).collect();
        let bad_lines: Vec<_> = listing.bad_lines.iter().map(|line| line.0).collect();
        let teams: Vec<_> = teams
            .iter()
            .map(|team| json!({ "id": team.id, "members": team.members().len() }))
            .collect();
        say!("{}", json!({ "admitted": admitted, "teams": teams, "bad_lines": bad_lines }));
    } else if listing.entries.is_empty() && teams.is_empty() {
        say!("{NOBODY_ADMITTED} {} allow KEY", command(home));
    } else {
        for (key, label) in rows {
            say!("{}", format!("{key}  {}", label.unwrap_or_default()).trim_end());
        }
        for team in &teams {
            say!("team {}  members: {}", team.id, team.members().len());
        }
    }
    warn_of_bad_lines(list)
}

fn warn_of_bad_lines(list: &AllowList) -> anyhow::Result<()> {
    for line in list.read()?.bad_lines {
        eprintln!("{}: {line}", list.path().display());
    }
    Ok(())
}

async fn status(home: &Home, folder: &Folder, format: Format) -> anyhow::Result<ExitCode> {
    let Some((address, health)) = folder.running()? else {
        let message = format!("The relay is not running. Start it with: {}", command(home));
        match format.json {
            true => say!("{}", json!({ "running": false, "message": message })),
            false => say!("{message}"),
        }
        return Ok(ExitCode::FAILURE);
    };
    let counters = read_health(health).await.map_err(|error| {
        anyhow!("The relay runs, but its health check does not answer: {error}. Restart it.")
    })?;
    if format.json {
        let health = format!("http://{health}/health");
        let fields =
            json!({ "running": true, "address": address, "health": health, "counters": counters });
        say!("{fields}");
    } else {
        say!("The relay is running. On each admitted computer, run:");
        say!("drawbridge use-relay {address}");
        say!("Health check: http://{health}/health");
        for (name, value) in json!(counters).as_object().into_iter().flatten() {
            say!("  {:<34}{value}", name.replace('_', " "));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The `drawbridge relay` command, with `--home` if this data folder needs it.
fn command(home: &Home) -> String {
    if home.is_standard() {
        return "drawbridge relay".to_owned();
    }
    format!("drawbridge --home {} relay", shell_escape::escape(home.path().to_string_lossy()))
}

fn parse_listen(text: &str) -> Result<Listen, &'static str> {
    let text = text.trim().replacen("localhost", "127.0.0.1", 1);
    if let Ok(port) = text.strip_prefix(':').unwrap_or(&text).parse() {
        return Ok(Listen { ip: None, port });
    }
    let alone = text.trim_matches(['[', ']']).parse::<IpAddr>().map(|ip| (ip, DEFAULT_PORT).into());
    let address: SocketAddr = text
        .parse()
        .or(alone)
        .map_err(|_| "Give IP:PORT, as in 0.0.0.0:47801, or just one of them.")?;
    Ok(Listen { ip: Some(address.ip()), port: address.port() })
}

/// Validates `--address`. The key is only a placeholder.
fn parse_public_address(text: &str) -> Result<String, drawbridge_relay::AddressError> {
    Address::at(Key([0; 32]), text.trim(), DEFAULT_PORT).map(|_| text.trim().to_owned())
}

fn parse_health(text: &str) -> Result<SocketAddr, &'static str> {
    let address = parse_listen(text)
        .ok()
        .map(|Listen { ip, port }| SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), port));
    address.filter(|address| address.ip().is_loopback() && address.port() != DEFAULT_PORT).ok_or(
        "Give a loopback address and a port of its own, as in 127.0.0.1:47802. The counters have \
         no password.",
    )
}
