"""control.py on one host, and a gateway on another, with a bad line between them.

Run it in a new network namespace, as two_hosts.py GATEWAY SETTINGS SOCKET CERTIFICATE TOKEN OUTPUT.
The gateway stays there, and this moves on to a second. Each has a tunnel device, and a thread
carries the packets, so no queueing discipline is needed.
"""

import ctypes
import fcntl
import heapq
import os
import pickle
import random
import select
import struct
import subprocess
import sys
import threading
import time

import control

import manycore

TUNSETIFF, IFF_TUN, IFF_NO_PI, CLONE_NEWNET = 0x400454CA, 0x1, 0x1000, 0x40000000
TCP, SYN, RST, ACK = 6, 0x2, 0x4, 0x10
DELAY_S, LOSS, CUT_S = 0.005, 0.02, 0.3


def open_tunnel(address):
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", b"line", IFF_TUN | IFF_NO_PI))
    subprocess.run(["ip", "address", "add", f"{address}/24", "dev", "line"], check=True)
    subprocess.run(["ip", "link", "set", "line", "up"], check=True)
    return tunnel


def checksum(data):
    return struct.pack("!H", -int.from_bytes(data) % 0xFFFF)


def reset_for(packet):
    """What a router that has forgotten the connection answers."""
    ends = packet[16:20] + packet[12:16]
    tcp = packet[22:24] + packet[20:22] + packet[28:32] + struct.pack("!IBBH", 0, 0x50, RST, 0)
    tcp += checksum(ends + struct.pack("!HH", TCP, 20) + tcp) + bytes(2)
    ip = struct.pack("!BBHIBB", 0x45, 0, 40, 0, 64, TCP)
    return ip + checksum(ip + ends) + ends + tcp


class Line(threading.Thread):
    def __init__(self, near, far):
        super().__init__(daemon=True)
        self.across = {near: far, far: near}
        self.known = set()  # connections, by their two ports
        self.back_at = self.lost = self.resets = 0
        self.luck = random.Random(1)

    def cut(self):
        """Nothing passes for a while, and no connection survives."""
        self.back_at = time.monotonic() + CUT_S
        self.known = set()

    def route(self, side, packet):
        """Where a packet goes, and as what; or None."""
        if packet[0] != 0x45 or packet[9] != TCP or time.monotonic() < self.back_at:
            return None
        ports = frozenset((packet[20:22], packet[22:24]))
        if packet[33] & SYN:
            self.known.add(ports)
        if ports not in self.known:
            self.resets += 1
            return (side, reset_for(packet)) if packet[33] & (ACK | RST) == ACK else None
        # The loss of a first packet would only cost a second.
        if not packet[33] & SYN and self.luck.random() < LOSS:
            self.lost += 1
            return None
        return self.across[side], packet

    def run(self):
        under_way = []
        while True:
            wait_s = max(under_way[0][0] - time.monotonic(), 0) if under_way else None
            for side in select.select(self.across, [], [], wait_s)[0]:
                if routed := self.route(side, os.read(side, 65536)):
                    heapq.heappush(under_way, (time.monotonic() + DELAY_S, *routed))
            while under_way and under_way[0][0] <= time.monotonic():
                os.write(*heapq.heappop(under_way)[1:])


def main(program, settings, socket, certificate, token, output):
    far = open_tunnel("10.77.0.1")
    command = [program, "--config", settings, "--socket", socket, "--listen", "10.77.0.1:7470"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as gateway:
        try:
            assert any("listening" in line for line in gateway.stderr)
            assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
            line = Line(open_tunnel("10.77.0.2"), far)
            line.start()
            options = {"token": token, "cacert": certificate, "reconnect": 100}
            with manycore.Client(host="https://10.77.0.1:7470", **options) as client:
                outputs = control.run(manycore, client, line.cut)
        finally:
            gateway.terminate()
    with open(output, "wb") as file:
        pickle.dump((outputs, line.lost, line.resets), file)


if __name__ == "__main__":
    main(*sys.argv[1:])
