"""Several hosts on one machine: clones of one git remote, each with a mirror of its own."""

import subprocess
from hashlib import sha256

import charter
from tests.support import Repo

TARGET = "charter/landed"


class Team:
    """`first` made the ledger at `url`, and `origin` is the bare git remote."""

    def __init__(self, folder, url, settings=""):
        self.folder, self.url = folder, url
        self.first, self.origin = Repo.create(folder / "first"), Repo(folder / "origin.git")
        self.hosts, self._workers = [self.first], []
        self.first.commit({"charter.toml": settings})
        self.first.git("clone", "-q", "--bare", ".", self.origin.path)
        self.first.git("remote", "add", "origin", self.origin.path)
        charter.set_remote(url, self.first.path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._workers:
            worker.kill()
            worker.wait()
        for host in self.hosts:
            host.close()

    def clone(self):
        host = Repo(self.folder / f"host{len(self.hosts)}")
        self.origin.git("clone", "-q", "--no-local", ".", host.path)
        self.hosts.append(host)
        return host

    def join(self, *, port=None):
        """A new host, which reaches the server directly or through a proxy's port."""
        host = self.clone()
        address, _, rest = self.url.rpartition(":")
        charter.set_remote(f"{address}:{port}/{rest.partition('/')[2]}" if port else self.url, host.path)
        return host

    def start_worker(self, host, command, *flags):
        """A real process. What it prints is in `output_of(host)`."""
        with host.path.with_suffix(".log").open("ab") as log:
            arguments = ("agent", "--exec", "--watch", "--agent-command", command, *flags)
            self._workers.append(host.start(*arguments, stdout=log, stderr=subprocess.STDOUT))
        return self._workers[-1]

    def landed(self):
        """The packet of each commit on the remote's target, oldest first."""
        trailer = "--format=%(trailers:key=Charter-Packet,valueonly)"
        return self.origin.git("log", "--reverse", trailer, TARGET).split()


def output_of(host):
    return host.path.with_suffix(".log").read_text()


def files_of(host):
    """Each of the mirror's segments and its hash, once it is up to date."""
    host.ledger.position()
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in (host.directory / "events").iterdir()}
