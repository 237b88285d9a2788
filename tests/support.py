"""Driving the installed `charter` command in a scratch repository."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import charter
from charter.process.sandbox import why_unavailable
from tests.forked import run_forked

CHARTER = str(Path(sys.executable).with_name("charter"))
UNITTEST = f"{shlex.quote(sys.executable)} -m unittest -q"
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"


def missing(reason):
    """Skip on a user's machine, and fail in CI, which must install what its tests need."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    """The path of an outside program."""
    return shutil.which(program) or missing(f"{program} is not installed")


def need_sandbox():
    if reason := why_unavailable():
        missing(reason)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Repo:
    """A project folder. `run` and `json` start real processes; `ledger` is the same ledger through the Python API."""

    def __init__(self, path):
        self.path = path
        self._ledger = None

    @classmethod
    def create(cls, path, *, git=True):
        path.mkdir(parents=True)
        repo = cls(path)
        if git:
            repo.git("init", "-q", "-b", "main")
        charter.init(path).close()
        if git:
            repo.commit({"README.md": "A project.\n"})
        return repo

    @property
    def ledger(self):
        if self._ledger is None:
            self._ledger = charter.open(self.path)
        return self._ledger

    @property
    def directory(self):
        return self.ledger.location.directory

    def close(self):
        if self._ledger:
            self._ledger.close()
        self._ledger = None

    def start(self, *args, env=None, cwd=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [CHARTER, *map(str, args)]
        return subprocess.Popen(command, cwd=cwd or self.path, env={**os.environ, **(env or {})}, text=True, **options)

    def run(self, *args, status=0, stdin="", env=None, cwd=None):
        """Run `charter`, and assert its exit status unless that is None. With `env`, Python starts afresh for it."""
        command, cwd = [CHARTER, *map(str, args)], cwd or self.path
        if env is None:
            done = run_forked(command, cwd, stdin, timeout=120)
        else:
            variables = {**os.environ, **env}
            done = subprocess.run(
                command, cwd=cwd, env=variables, input=stdin, capture_output=True, text=True, timeout=120
            )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def add(self, instruction="Do the work", **fields):
        return charter.add(self.ledger, instruction, **fields)

    def packet(self, packet_id):
        return charter.get_packet(self.ledger, packet_id)

    def events(self, kind=None):
        """The log's lines, parsed without Charter."""
        files = sorted((self.directory / "events").glob("*.jsonl"))
        events = [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]
        return [event for event in events if kind in (None, event["type"])]

    def git(self, *args):
        done = subprocess.run(["git", *map(str, args)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if "charter.toml" in files:
            self.close()  # an open ledger keeps the settings that it first read

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A person's commit")


def lines_not_printed(shown, printed):
    """The lines of a manual's transcript that a real run lacks. Ids and hashes differ from run to run."""

    def lines(text):
        return re.sub(r"\b[0-9a-f]{8,}\b", "ID", text).splitlines()

    return [line for line in lines(shown) if line != "..." and line not in lines(printed)]
