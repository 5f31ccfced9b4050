"""Joins two new TUN devices, and delays or loses each packet between them.

Arguments: NEAR FAR DELAY_MS LOSS. It stands in for netem, which not every kernel has. The devices
offer no offloads, so the kernel splits large segments first, and a loss is one packet.
"""

import fcntl
import os
import random
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000


def open_device(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return device


def carry(near: int, far: int, delay: float, loss: float) -> None:
    on_the_way: deque[tuple[float, int, bytes]] = deque()
    while True:
        wait = max(0.0, on_the_way[0][0] - time.monotonic()) if on_the_way else None
        for source in select.select([near, far], [], [], wait)[0]:
            packet = os.read(source, 2048)
            if random.random() >= loss:
                on_the_way.append((time.monotonic() + delay, far if source == near else near, packet))
        while on_the_way and on_the_way[0][0] <= time.monotonic():
            _, destination, packet = on_the_way.popleft()
            try:
                os.write(destination, packet)
            except OSError:
                pass  # That end is not up yet.


def main(near: str, far: str, delay_ms: str, loss: str) -> None:
    devices = open_device(near), open_device(far)
    print("ready", flush=True)
    carry(*devices, float(delay_ms) / 1000, float(loss))


main(*sys.argv[1:])
