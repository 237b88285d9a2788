"""Throwaway PostgreSQL servers on loopback, and a proxy that can cut one client off. The benchmark uses them too."""

import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg

HOST = "127.0.0.1"
ADMIN = "admin"  # needs no password; every other role does

_numbers = count(1)


def programs():
    """The folder with initdb and postgres, which Debian keeps off PATH. None if there is none."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(each).resolve().parent for each in found if each), None)


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """Leaving the block stops it and deletes its files."""

    def __init__(self, *, standby_of=None, **settings):
        self.port, self._process = free_port(), None
        self._settings = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": "", **settings}
        self.folder = Path(tempfile.mkdtemp(prefix="charter-postgres-"))
        self._data, self._user = self.folder / "data", {}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url(), "-R", "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "-U", ADMIN, "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
            rules = [f"all {ADMIN} {HOST}/32 trust", f"replication {ADMIN} {HOST}/32 trust"]
            rules.append(f"all all {HOST}/32 scram-sha-256")
            (self._data / "pg_hba.conf").write_text("".join(f"host {rule}\n" for rule in rules))
        self.start()

    def _run(self, program, *args):
        command = [programs() / program, "-D", self._data, *args]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stderr

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def start(self, **settings):
        options = [f"--{name}={value}" for name, value in (self._settings | settings).items()]
        with (self.folder / "log").open("ab") as log:
            command = [programs() / "postgres", "-D", self._data, *options]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._user)
        # Its own file says when it is ready, so nothing connects to a port that another program took first.
        marker, deadline = self._data / "postmaster.pid", time.monotonic() + 120
        while not (marker.exists() and "ready" in marker.read_text().split()):
            assert self._process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.01)

    def stop(self, *, crash=False):
        """A crash leaves no checkpoint, so the next start recovers from the write-ahead log."""
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(60)

    def url(self, database="postgres", *, user=ADMIN, port=None):
        return f"postgresql://{user}@{HOST}:{port or self.port}/{database}"

    def new_ledger(self, **where):
        """The URL of a ledger that does not exist yet."""
        return f"{self.url(**where)}?ledger=t{next(_numbers)}"

    def sql(self, statement, values=None, *, ledger="", database="postgres"):
        """Run as the administrator. With a ledger's URL, table names are that ledger's."""
        with psycopg.connect(self.url(database), autocommit=True) as db:
            db.execute(f"SET search_path = {schema_of(ledger)}")
            results = db.execute(statement, values)
            return results.fetchall() if results.description else None


def schema_of(url):
    return f"charter_{url.partition('ledger=')[2]}".rstrip("_")


class Proxy:
    """Passes bytes to a server until `cut`. Then it accepts them and passes nothing on, as a dead route does."""

    def __init__(self, server):
        self._server, self._listener = server, socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._epoch = 0  # a connection that has seen a cut is dropped when it ends
        self._is_cut = self._closed = False
        self.at_commit = None  # called once, with a function that sends a client's COMMIT on; the client gets no reply
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self._listener.close()

    def cut(self):
        self._is_cut = True

    def mend(self):
        self._epoch += 1
        self._is_cut = False

    def _accept(self):
        while not self._closed:
            if select.select([self._listener], [], [], 0.05)[0]:
                threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        epoch = self._epoch
        with suppress(OSError), client, socket.create_connection((HOST, self._server.port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while epoch == self._epoch and not self._closed:
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if self._is_cut:
                        time.sleep(0.02)
                    elif not (data := source.recv(1 << 16)):
                        return
                    elif source is client and self.at_commit and data.endswith(b"COMMIT\0"):
                        action, self.at_commit = self.at_commit, None
                        action(lambda data=data: server.sendall(data) or server.recv(1 << 16))
                        return
                    else:
                        (server if source is client else client).sendall(data)
