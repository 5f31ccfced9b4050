"""Runs a libtorrent DHT node at each IP:PORT given, with its default limits and bans."""

import signal
import sys
import time

import libtorrent


def start(address: str) -> libtorrent.session:
    return libtorrent.session(
        {
            "listen_interfaces": address,
            "dht_bootstrap_nodes": "",
            "enable_lsd": False,
            "enable_natpmp": False,
            "enable_upnp": False,
        }
    )


def known_nodes(session: libtorrent.session) -> int:
    return len(session.save_state().get(b"dht state", {}).get(b"nodes", []))


def main(addresses: list[str]) -> None:
    sessions = {address: start(address) for address in addresses}
    while any(known_nodes(session) < len(addresses) - 1 for session in sessions.values()):
        for own, session in sessions.items():
            for other in sessions.keys() - {own}:
                ip, port = other.split(":")
                session.add_dht_node((ip, int(port)))
        time.sleep(1)
    print("ready", flush=True)
    signal.pause()


main(sys.argv[1:])
