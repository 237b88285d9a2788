"""Running the real coding-agent clients offline: only loopback, a new HOME, dummy keys and a scripted model.

`.ci/clients` installs the clients. No copy that is already on the machine is ever used.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CLIENTS = HERE.parents[1] / ".clients" / "bin"
CHARTER = Path(sys.executable).with_name("charter")
AS_ROOT = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
ALWAYS_IN_CI = ("claude", "codex")


@cache
def can_isolate():
    if sys.platform != "linux" or not all(map(os.path.exists, ("/usr/sbin/ip", "/usr/bin/python3"))):
        return False
    probe = [*AS_ROOT, "unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def need_client(name):
    """Skip without the client. In CI, which installs Claude Code and Codex, fail without those."""
    stop = pytest.fail if name in ALWAYS_IN_CI and os.environ.get("CI") == "true" else pytest.skip
    if not (CLIENTS / name).exists():
        stop(f"{name} is not installed: run `.ci/clients{'' if name in ALWAYS_IN_CI else ' all'}`")
    if not can_isolate():
        stop("the clients run only in Linux namespaces, set up with unshare, /usr/sbin/ip and /usr/bin/python3")


class Offline:
    """A git repository with one commit at `repo`, and a HOME beside it. A context manager that removes both."""

    def __init__(self, client):
        need_client(client)
        # Not under /tmp: Codex's sandbox may write all of that, which would hide a refusal.
        self._folder = tempfile.TemporaryDirectory(prefix="charter-", dir="/var/tmp")
        self.root = Path(self._folder.name)
        self.repo, self.home = self.root / "repo", self.root / "home"
        self.repo.mkdir()
        self.home.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "--initial-branch=main")
        self.commit({"README.md": "A project.\n"})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._folder.cleanup()

    def run(self, *command, scenario=None, stdin="", env=None):
        """Run `command` in the repository, with the clients and Charter on PATH. See mock_model.py for `scenario`."""
        options = ["-s", json.dumps(scenario or {}), "-o", self.root, "-p", CLIENTS, "-p", CHARTER.parent]
        options += [part for name, value in (env or {}).items() for part in ("-e", f"{name}={value}")]
        argv = [*AS_ROOT, HERE / "run-isolated.sh", *options, self.repo, *command]
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=180)

    def charter(self, *arguments):
        """The JSON that a Charter command prints. It must succeed, and start no client."""
        return json.loads(self._local(CHARTER, *arguments, "--json"))

    def git(self, *arguments):
        return self._local("git", *arguments)

    def commit(self, files):
        for name, text in files.items():
            (self.repo / name).write_text(text)
        self.git("add", *files)
        self.git("commit", "--message", f"Add {', '.join(files)}")

    def model_requests(self):
        """Every request that the model has had: its `body`, the `tools` on offer and the tool `results` so far."""
        lines = (self.root / "requests.jsonl").read_text().splitlines()
        return [request for request in map(json.loads, lines) if "body" in request]

    def _local(self, *argv):
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        done = subprocess.run(argv, cwd=self.repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
