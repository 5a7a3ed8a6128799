"""A TCP proxy on loopback that can act at a chosen point of archiver's conversation."""

import select
import socket
import threading
from contextlib import contextmanager, suppress

from psycopg.conninfo import make_conninfo


class Tripwire:
    """Calls `action` `delay` messages after the markers have passed, in order. | means or."""

    def __init__(self, markers, action, delay=0, deliver=False):
        self.markers, self.action, self.delay = list(markers), action, delay
        self.deliver = deliver  # whether that message reaches the server first
        self.fired = threading.Event()
        self._lock = threading.Lock()

    @property
    def tripped(self):
        """Whether the action has begun. `fired` is set once it has ended."""
        return self.delay < 0

    def is_due(self, message):
        with self._lock:
            if self.markers and any(text in message for text in self.markers[0].split(b"|")):
                self.markers.pop(0)
            if self.markers or self.tripped:
                return False
            self.delay -= 1
            return self.tripped


class Network:
    """Stands between archiver and all its servers. The application is not affected."""

    def __init__(self, source="127.0.0.1"):
        self.source = source  # the address that the servers see
        self.tripwire = None
        self._sockets, self._threads = [], []
        self._closed = threading.Event()

    def route(self, dsn, port):
        listener = socket.create_server(("127.0.0.1", 0))
        self._start(self._accept, listener, port)
        return make_conninfo(dsn, port=listener.getsockname()[1], sslmode="disable")

    def at(self, *markers, do, delay=0, deliver=False):
        self.require_fired()
        self.tripwire = Tripwire(markers, do, delay, deliver)
        return self.tripwire

    def require_fired(self):
        """A test whose fault never came has proven nothing."""
        waiting = self.tripwire
        assert not waiting or waiting.tripped, f"archiver never got past {waiting.markers}"

    def cut(self):
        for end in list(self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._closed.set()
        self.cut()
        for thread in self._threads:
            thread.join()

    def _start(self, target, *arguments):
        thread = threading.Thread(target=target, args=arguments)
        thread.start()
        self._threads.append(thread)

    def _accept(self, listener, port):
        with listener:
            while not self._closed.is_set():
                if select.select([listener], [], [], 0.05)[0]:
                    self._start(self._relay, listener.accept()[0], port)

    def _relay(self, client, port):
        with (
            suppress(OSError),
            client,
            socket.create_connection(
                ("127.0.0.1", port), source_address=(self.source, 0)
            ) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(end)
            while True:
                for end in select.select([client, server], [], [])[0]:
                    if not (data := end.recv(1 << 20)):
                        return
                    if end is server:
                        client.sendall(data)
                    else:
                        self._send(server, data)

    def _send(self, server, data):
        tripwire = self.tripwire
        if not (tripwire and tripwire.is_due(data)):
            server.sendall(data)
            return
        try:
            if tripwire.deliver:
                server.sendall(data)
            tripwire.action()
        finally:
            tripwire.fired.set()
        if not tripwire.deliver:
            server.sendall(data)


@contextmanager
def intercepted(site):
    """Route a site's archiver through a Network. Call it before `init`."""
    network = Network()
    primary = site.settings["primary"]
    primary["dsn"] = network.route(primary["dsn"], site.primary.port)
    for name, (server, _) in site.archives.items():
        archive = site.settings["archives"][name]
        archive.update(dsn=network.route(archive["dsn"], server.port), link=f"port={server.port}")
    try:
        yield network
    finally:
        network.close()
    network.require_fired()


# What archiver says as it enters each phase of a relocation.
PHASES = {
    "preflight": [b"pg_try_advisory_lock"],
    "capture": [b'INSERT INTO "archiver"."attempts"'],
    "copy": [b"FROM STDIN"],
    "load": [b"enable_hashagg = off"],
    "index": [b"FROM STDIN", b'archiver_stored|DROP TABLE "archiver_'],
    "catch-up": [b"DISCARD TEMP"],
    "swap": [b"DETACH PARTITION"],
    "commit": [b"DETACH PARTITION", b"'swapped'"],
    "clean-up": [b"'swapped'", b'"primary_position" ='],
    "drop": [b"'swapped'", b'"primary_position" =', b"DROP "],
}
