"""A stand-in for GitHub on loopback, over a bare repository. Its every request and reply must fit the description."""

import json
import subprocess
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE_SIZE = 2
PERMISSIONS = {"owner": "admin", "writer": "write", "reader": "read", "stranger": "read"}
LISTS = ("statuses", "check_runs", "workflow_runs", "jobs")
REVIEW_STATES = {"comment": "COMMENTED", "changes": "CHANGES_REQUESTED", "approval": "APPROVED", "draft": "PENDING"}


class GitHubSite:
    """It has the methods of `GiteaSite`. `planned` maps an operation to the replies that it gives first."""

    kind = "github"
    token = "ghp_a_token_for_tests"

    def __init__(self, description, folder):
        self.description, self.folder = description, folder / "owner" / "project.git"
        self.folder.mkdir(parents=True)
        self._git("init", "--quiet", "--bare", "--initial-branch", "main")
        self.remote_url = str(self.folder)
        self.pulls, self.statuses, self.check_runs, self.ids = [], {}, {}, count(1)
        self.planned, self.loses_reply_to, self.served, self.violations = {}, None, [], []
        self.workflow_runs, self.jobs, self.logs, self.annotations, self.forbidden = {}, {}, {}, {}, set()
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"kind": "github", "url": self.url}
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _git(self, *args):
        return subprocess.run(
            ["git", *args], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    # What people do.

    def wait_for_branch(self, branch):
        self._git("rev-parse", "--verify", branch)

    def pull_count(self):
        return len(self.pulls)

    def pull(self, number):
        return self.pulls[number - 1]

    def _said(self, user, text, **more):
        return {"id": next(self.ids), "user": user and {"login": user}, "body": text, **more}

    def comment(self, number, user, text):
        self.pull(number)["comments"].append(self._said(user, text))

    def review(self, number, user, kind, text, lines=()):
        review = self._said(user, text, state=REVIEW_STATES[kind])
        review["submitted_at"] = "2026-01-03T00:00:00Z" if self.pull(number)["merged_at"] else "2026-01-01T00:00:00Z"
        self.pull(number)["reviews"].append(review)
        for path, line, body in lines:
            place = {"path": path, "line": line, "side": "RIGHT", "pull_request_review_id": review["id"]}
            self.pull(number)["line_comments"].append(self._said(user, body, **place))
        return review["id"]

    def dismiss(self, number, review):
        next(each for each in self.pull(number)["reviews"] if each["id"] == review)["state"] = "DISMISSED"

    def report(self, commit, job, state, text=""):
        self.statuses.setdefault(commit, {})[job] = {"context": job, "state": state, "description": text}

    def run_workflow(self, commit, conclusion, jobs, workflow=1):
        """`jobs` has the conclusion of each, by name. Each is a check run too. Returns the ids of the jobs."""
        run, ids = next(self.ids), [next(self.ids) for _ in jobs]
        shown = {"id": run, "workflow_id": workflow, "event": "push", "conclusion": conclusion, "check_suite_id": run}
        self.workflow_runs.setdefault(commit, []).insert(0, shown)
        for job, (name, ending) in zip(ids, jobs.items(), strict=True):
            both = {"id": job, "name": name, "conclusion": ending}
            links = {"workflow_name": f"CI {workflow}", "check_run_url": f"{self.url}/check-runs/{job}"}
            self.jobs.setdefault(run, []).append(both | links)
            self.check_runs.setdefault(commit, []).insert(0, both | {"check_suite": {"id": run}})
        return ids

    def set_state(self, number, state):
        self.pull(number)["state"] = state

    def merge(self, number, how):
        pull = self.pull(number)
        base, head = self._git("rev-parse", pull["base"], pull["head"]).split()
        tree = self._git("merge-tree", "--write-tree", base, head)
        parents = ["-p", base, "-p", head] if how == "merge" else ["-p", base]
        commit = self._git("commit-tree", *parents, "-m", f"{pull['title']} (#{number})", tree)
        self._git("update-ref", f"refs/heads/{pull['base']}", commit)
        self._git("update-ref", f"refs/pull/{number}/head", head)
        self._git("branch", "-D", pull["head"])
        pull.update(
            state="closed", merged_at="2026-01-02T00:00:00Z", merge_commit_sha=commit, merged_by={"login": "owner"}
        )

    # The API.

    def answer(self, method, target, headers, body):
        """The status, the headers and the body."""
        url = urlsplit(target)
        if url.path.startswith("/storage/"):
            assert "Authorization" not in headers
            log = self.logs.get(int(url.path.removeprefix("/storage/")))
            return log and (200, {}, log)
        assert url.path.startswith("/api/v3/repos/owner/project/")
        assert headers["Authorization"] == f"Bearer {self.token}"
        assert headers["X-GitHub-Api-Version"]
        operation, parameters = self.description.operation(method, url.path.removeprefix("/api/v3"))
        query, name = dict(parse_qsl(url.query)), operation["operationId"]
        self.description.check_request(operation, parameters | query, body)
        if name in self.forbidden:  # the description has no 403 for most operations
            return 403, {}, {"message": "Resource not accessible by personal access token"}
        if name == "actions/download-job-logs-for-workflow-run":  # the same server, as another origin
            return (
                302,
                {"Location": f"{self.url.replace('127.0.0.1', 'localhost')}/storage/{parameters['job_id']}"},
                None,
            )
        if self.planned.get(name):
            status, sent, reply = self.planned[name].pop(0)
        else:
            status, reply = self._carry_out(name, parameters | query, body)
            reply, sent = self._page(reply, url.path, query) if status == 200 else (reply, {})
        if name == "issues/list-events":  # the description lacks those of the merge queue
            return status, sent, reply
        reply = self.description.reply(operation, status, reply)
        if status == 200 and "304" in operation["responses"]:
            sent["ETag"] = f'W/"{sha256(json.dumps(reply).encode()).hexdigest()}"'
            if headers["If-None-Match"] == sent["ETag"]:
                status, reply = 304, None
        self.description.check_reply(operation, status, reply)
        self.served.append((name, status))
        return None if name == self.loses_reply_to else (status, sent, reply)

    def _page(self, reply, path, query):
        key = None if isinstance(reply, list) else next((key for key in LISTS if key in reply), "")
        if key == "":
            return reply, {}
        items, page = reply[key] if key else reply, int(query.get("page", 1))
        shown = items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        link = {"Link": f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return {key: shown, "total_count": len(items)} if key else shown, link if items[page * PAGE_SIZE :] else {}

    def _carry_out(self, name, given, body):
        number = int(given.get("pull_number") or given.get("issue_number") or 0)
        match name:
            case "pulls/list":
                pulls = [each for each in self.pulls if given.get("state", "open") in ("all", each["state"])]
                return 200, [self._shown(each) for each in reversed(pulls) if f"owner:{each['head']}" == given["head"]]
            case "pulls/create":
                return self._create(body)
            case "pulls/get" if number > len(self.pulls):
                return 404, {"message": "Not Found"}
            case "pulls/get":
                return 200, self._shown(self.pull(number)) | {"merged_by": self.pull(number).get("merged_by")}
            case "issues/list-comments":
                return 200, self.pull(number)["comments"]
            case "pulls/list-reviews":
                return 200, self.pull(number)["reviews"]
            case "pulls/list-review-comments":
                return 200, self.pull(number)["line_comments"]
            case "repos/get-collaborator-permission-level" if given["username"] not in PERMISSIONS:
                return 404, {"message": "Not Found"}
            case "repos/get-collaborator-permission-level":
                return 200, {"permission": PERMISSIONS[given["username"]]}
            case "repos/get-combined-status-for-ref":
                return 200, {"statuses": list(self.statuses.get(given["ref"], {}).values())}
            case "checks/list-for-ref":
                return 200, {"check_runs": self.check_runs.get(given["ref"], [])}
            case "checks/list-annotations":
                return 200, self.annotations.get(int(given["check_run_id"]), [])
            case "actions/list-workflow-runs-for-repo":
                return 200, {"workflow_runs": self.workflow_runs.get(given["head_sha"], [])}
            case "actions/list-jobs-for-workflow-run":
                return 200, {"jobs": self.jobs[int(given["run_id"])]}
            case "issues/list-events":
                return 200, [{"event": each} for each in self.pull(number)["events"]]
        raise AssertionError(f"The mock has no {name}")

    def _create(self, body):
        if any(
            (each["head"], each["base"], each["state"]) == (body["head"], body["base"], "open") for each in self.pulls
        ):
            exists = {"code": "custom", "message": f"A pull request already exists for owner:{body['head']}."}
            return 422, {"message": "Validation Failed", "errors": [exists]}
        self._git("rev-parse", body["head"], body["base"], "--")
        pull = {
            "body": None,
            **body,
            "number": len(self.pulls) + 1,
            "state": "open",
            "merged_at": None,
            "merge_commit_sha": "f" * 40,
        }
        self.pulls.append(pull | {"comments": [], "reviews": [], "line_comments": [], "events": []})
        return 201, self._shown(pull)

    def _shown(self, pull):
        plain = {name: pull[name] for name in ("number", "state", "title", "body", "merged_at", "merge_commit_sha")}
        branches = {side: {"ref": pull[side]} for side in ("head", "base")}
        return {**plain, **branches, "html_url": f"{self.url}/owner/project/pull/{pull['number']}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, sent = self.server.site, self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            answer = site.answer(self.command, self.path, self.headers, json.loads(sent) if sent else None)
        except Exception as error:
            return site.violations.append(f"{self.command} {self.path}: {error!r}")
        if answer is None:
            return None  # the connection closes with no reply
        status, headers, body = answer
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
