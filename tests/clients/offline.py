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

from tests.support import CHARTER, Repo, missing

HERE = Path(__file__).parent
PROGRAMS = HERE.parents[1] / ".clients" / "bin"
AS_ROOT = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
MODEL_URL = "http://127.0.0.1:18080/v1"

# To keep CI short, it runs the presets' tests with these two. The transcripts in tests/runners cover the others there.
MAIN_CLIENTS = ("claude", "codex")
OTHER_CLIENTS = () if os.environ.get("CI") else ("gemini", "letta", "opencode")
CLIENTS = MAIN_CLIENTS + OTHER_CLIENTS

# What a client needs in its [runners] table to use the scripted model.
SETTINGS = {
    "gemini": {"model": "gemini-2.5-pro"},
    "letta": {"model": "openai-compatible/mock-model", "args": ["--backend", "local"]},
    "opencode": {"model": "anthropic/claude-sonnet-4-5"},
}


@cache
def can_isolate():
    if sys.platform != "linux" or not all(map(os.path.exists, ("/usr/sbin/ip", "/usr/bin/python3"))):
        return False
    probe = [*AS_ROOT, "unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def need_client(name):
    if not (PROGRAMS / name).exists():
        missing(f"{name} is not installed: run `.ci/clients{' all' if name == 'letta' else ''}`")
    if not can_isolate():
        missing("the clients run only in Linux namespaces, set up with unshare, /usr/sbin/ip and /usr/bin/python3")


def writes(path, content):
    """A step of a scenario: the client's own file tool."""
    return {"write": str(path), "content": content}


def reports(message, status="done"):
    """A step of a scenario: the command that the prompt asks for."""
    return {"shell": f"{CHARTER} report --status {status} --message '{message}'"}


class Offline:
    """A Charter project at `repo` whose runner is `client`, and a HOME beside it. Leaving the context removes both."""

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
        self.client = client
        self.charter("init", "--no-detect")
        self.configure()
        if client == "letta":
            self.letta("connect", "openai-compatible", "--base-url", MODEL_URL, "--api-key", "dummy")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._folder.cleanup()

    def configure(self, more="", sandbox="off", **settings):
        """Commit a charter.toml with these settings for the runner, and `more` tables."""
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in (SETTINGS.get(self.client, {}) | settings).items()]
        tables = f'[sandbox]\nmode = "{sandbox}"\n[runners.{self.client}]\n{"".join(lines)}{more}'
        self.commit({"charter.toml": f'runner = "{self.client}"\n{tables}'})

    def work(self, scenario, *options, status=0, env=None):
        """Run the queue. Charter's folder is not on PATH, as when its virtual environment is not activated."""
        done = self.run(CHARTER, "agent", "--exec", *options, scenario=scenario, env=env)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def letta(self, *arguments):
        done = self.run("letta", "--backend", "local", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, *command, scenario=None, stdin="", env=None):
        """Run `command` in the repository, with the clients on PATH. See mock_model.py for `scenario`."""
        env = {"CHARTER_DEBUG": 1, **(env or {})}
        options = ["-s", json.dumps(scenario or {}), "-o", self.root, "-p", PROGRAMS]
        options += [part for name, value in env.items() for part in ("-e", f"{name}={value}")]
        argv = [*AS_ROOT, HERE / "run-isolated.sh", *options, self.repo, *command]
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=180)

    def charter(self, *arguments):
        """The JSON that a Charter command prints. It must succeed, and start no client."""
        return json.loads(self._local(CHARTER, *arguments, "--json"))

    def add(self, *arguments):
        return self.charter("add", *arguments)["id"]

    def events(self, kind):
        return Repo(self.repo).events(kind)

    def git(self, *arguments):
        return self._local("git", *arguments)

    def commit(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(text)
        self.git("add", *files)
        self.git("commit", "--allow-empty", "--message", f"Add {', '.join(files)}")

    def model_requests(self):
        """Every request that the model has had: its `body`, the `tools` on offer and the tool `results` so far."""
        lines = (self.root / "requests.jsonl").read_text().splitlines()
        return [request for request in map(json.loads, lines) if "body" in request]

    def _local(self, *argv):
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        done = subprocess.run(argv, cwd=self.repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
