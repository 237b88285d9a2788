"""A real Gitea on loopback, and what people do on it. `.ci/forges` installs it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx2

from tests.support import missing, wait_until

PROGRAM = Path(__file__).parents[2] / ".clients" / "bin" / "gitea"
PASSWORD = "a-password-for-tests"
SETTINGS = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
REVIEW_EVENTS = {"comment": "COMMENT", "changes": "REQUEST_CHANGES", "approval": "APPROVED", "draft": "PENDING"}


@contextmanager
def running_gitea():
    """Its lists have two items a page. It does not run as root, so root starts it as `nobody`."""
    if not PROGRAM.exists():
        missing("Gitea is not installed: run `.ci/forges`")
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(folder=folder, port=port))
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": folder}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
            shutil.chown(settings, "nobody")
        gitea = [PROGRAM.resolve(), "--config", settings]
        subprocess.run([*gitea, "migrate"], check=True, **options)
        admin = ["--username", "operator", "--password", PASSWORD, "--email", "operator@example.com", "--admin"]
        subprocess.run([*gitea, "admin", "user", "create", *admin], check=True, **options)
        with subprocess.Popen([*gitea, "web"], **options) as process:
            try:
                with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=300) as http:
                    _patiently(lambda: _is_up(http))
                    yield GiteaServer(http)
            finally:
                process.kill()


def _patiently(condition):
    """Each question costs the server some git commands, so it is not asked often."""
    wait_until(lambda: condition() or time.sleep(0.2), 120)


def _is_up(http):
    with suppress(httpx2.TransportError):
        return http.get("/api/healthz").is_success


class GiteaServer:
    def __init__(self, http):
        self.http, self.url = http, str(http.base_url).rstrip("/")
        self.numbers = count(1)
        self.tokens = {user: self._new_user(user) for user in ("owner", "writer", "reader", "stranger")}

    def _new_user(self, user):
        account = {"username": user, "password": PASSWORD, "email": f"{user}@example.com"}
        account["must_change_password"] = False
        self.http.post("/api/v1/admin/users", json=account, auth=("operator", PASSWORD)).raise_for_status()
        wanted = {"name": "tests", "scopes": ["all"]}
        return self.http.post(f"/api/v1/users/{user}/tokens", json=wanted, auth=(user, PASSWORD)).json()["sha1"]

    def charters_token(self):
        """With just the scopes that the manual lists."""
        wanted = {"name": f"charter-{next(self.numbers)}", "scopes": ["write:repository", "read:issue"]}
        return self.http.post("/api/v1/users/owner/tokens", json=wanted, auth=("owner", PASSWORD)).json()["sha1"]

    def send(self, user, method, path, **body):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self.http.request(method, f"/api/v1/{path}", json=body, headers=headers)


class GiteaSite:
    """A new public repository. `writer` may push to it, `reader` is a collaborator who may not."""

    kind = "gitea"

    def __init__(self, server):
        self.server, self.name = server, f"project-{next(server.numbers)}"
        self.token = server.charters_token()
        self.settings = {"kind": "gitea"}
        self.remote_url = f"{server.url}/owner/{self.name}.git".replace("//", f"//owner:{PASSWORD}@")
        server.send("owner", "POST", "user/repos", name=self.name, default_branch="main").raise_for_status()
        self._do("owner", "PUT", "collaborators/writer", permission="write")
        self._do("owner", "PUT", "collaborators/reader", permission="read")

    def _send(self, user, method, path, **body):
        return self.server.send(user, method, f"repos/owner/{self.name}/{path}", **body)

    def _do(self, user, method, path, **body):
        reply = self._send(user, method, path, **body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def wait_for_branch(self, branch):
        """Gitea takes in a push a moment after it has answered it."""
        _patiently(lambda: self._send("owner", "GET", f"branches/{branch}").is_success)

    def pull_count(self):
        """The number of the first in the list, which the adapter takes to be the newest."""
        return self._do("owner", "GET", "pulls?state=all")[0]["number"]

    def pull(self, number):
        pull = self._do("owner", "GET", f"pulls/{number}")
        return {"title": pull["title"], "body": pull["body"], "base": pull["base"]["ref"]}

    def comment(self, number, user, text):
        self._do(user, "POST", f"issues/{number}/comments", body=text)

    def review(self, number, user, kind, text, lines=()):
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in lines]
        event = REVIEW_EVENTS[kind]
        return self._do(user, "POST", f"pulls/{number}/reviews", event=event, body=text, comments=comments)["id"]

    def dismiss(self, number, review):
        self._do("owner", "POST", f"pulls/{number}/reviews/{review}/dismissals", message="")

    def report(self, commit, job, state, text=""):
        self._do("writer", "POST", f"statuses/{commit}", context=job, state=state, description=text)

    def set_state(self, number, state):
        self._do("owner", "PATCH", f"pulls/{number}", state=state)

    def merge(self, number, how):
        """It refuses until its own trial merge is done."""
        body = {"Do": how, "delete_branch_after_merge": True}
        _patiently(lambda: self._send("owner", "POST", f"pulls/{number}/merge", **body).is_success)
