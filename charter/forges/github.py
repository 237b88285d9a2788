"""GitHub and GitHub Enterprise, by the REST API."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from charter.forges.base import FailedJob, ForgeRefused, Pull, PullRemark
from charter.forges.client import MAX_PAGES, ForgeClient, Query, parse, too_many_pages

T = TypeVar("T")

API_VERSION = "2022-11-28"
PAGE_SIZE = 100
MAX_ANNOTATIONS = 20
MAX_ANNOTATION_CHARS = 400
MAX_LOG_LINES = 100
MAX_LOG_CHARS = 10_000

_FAILED = ("failure", "timed_out")
_LOG_MARKUP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m")  # each line's time, and colours


class _User(Struct):
    login: str


class _Branch(Struct):
    ref: str


class _Pull(Struct):
    number: int
    html_url: str
    state: str
    base: _Branch
    merged_at: datetime | None
    merge_commit_sha: str | None  # until it is merged, that of a trial merge
    merged_by: _User | None = None  # a list of pull requests leaves it out

    def plain(self) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            base=self.base.ref,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
            merged_by=self.merged_by.login if self.merged_by else None,
        )


class _Comment(Struct):
    id: int
    user: _User | None  # null for a deleted account
    body: str = ""


class _Review(_Comment, kw_only=True):
    state: str
    submitted_at: datetime | None = None


class _IssueEvent(Struct):
    event: str


class _LineComment(_Comment, kw_only=True):
    pull_request_review_id: int | None
    path: str
    line: int | None = None  # null once the line has changed
    side: str | None = None


class _Status(Struct):
    state: str
    context: str
    description: str | None
    target_url: str | None


class _Statuses(Struct):
    statuses: list[_Status]


class _Output(Struct):
    title: str | None
    summary: str | None
    text: str | None


class _Numbered(Struct):
    id: int


class _App(Struct):
    slug: str = ""


class _CheckRun(Struct):
    id: int
    name: str
    conclusion: str | None
    html_url: str | None
    output: _Output
    app: _App | None
    check_suite: _Numbered | None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Annotation(Struct):
    path: str
    start_line: int
    annotation_level: str | None
    message: str | None


class _WorkflowRun(Struct):
    id: int
    workflow_id: int
    event: str
    conclusion: str | None
    check_suite_id: int | None = None


class _WorkflowRuns(Struct):
    workflow_runs: list[_WorkflowRun]


class _Job(Struct):
    id: int
    name: str
    workflow_name: str | None
    conclusion: str | None
    html_url: str | None
    check_run_url: str


class _Jobs(Struct):
    jobs: list[_Job]


def api_of(site: str) -> str:
    parts = urlsplit(site)
    if parts.hostname in ("github.com", "www.github.com", "ssh.github.com"):
        return "https://api.github.com"
    if parts.netloc.endswith(".ghe.com"):
        return f"https://api.{parts.netloc}"
    return f"{site}/api/v3"


class GitHub:
    def __init__(self, site: str, owner: str, name: str, token: str) -> None:
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": API_VERSION,
        }
        self._owner = owner
        self._explanations: dict[int, str] = {}  # by job. That of a finished job never changes.
        self._client = ForgeClient(f"{api_of(site)}/repos/{quote(owner)}/{quote(name)}", headers)

    def close(self) -> None:
        self._client.close()

    def find(self, branch: str, since: datetime) -> Pull | None:
        found = parse(self._client.get("pulls", {"head": f"{self._owner}:{branch}", "state": "all"}), list[_Pull])
        return self.get(found[0].number) if found else None

    def open(self, branch: str, base: str, title: str, description: str) -> Pull:
        reply = self._client.post("pulls", {"head": branch, "base": base, "title": title, "body": description})
        return parse(reply, _Pull).plain()

    def get(self, number: int) -> Pull:
        pull = parse(self._client.get(f"pulls/{number}"), _Pull)
        if pull.merged_at:
            return replace(pull.plain(), approved_by=self._approvers(number, pull.merged_at))
        return replace(pull.plain(), ejected=pull.state == "open" and self._is_ejected(number))

    def _approvers(self, number: int, merged_at: datetime) -> tuple[str, ...]:
        """Anyone may approve in a public repository, also after the merge. A later comment withdraws no approval."""
        verdicts = {
            each.user.login: each.state
            for each in self._list(f"pulls/{number}/reviews", list[_Review])
            if each.user and each.state != "COMMENTED" and each.submitted_at and each.submitted_at <= merged_at
        }
        with suppress(ForgeRefused):  # the merge must still release what waits for it
            return tuple(user for user, state in verdicts.items() if state == "APPROVED" and self.may_write(user))
        return ()

    def _is_ejected(self, number: int) -> bool:
        """A pull request that the queue merges is removed from it too."""
        events = [each.event for each in self._list(f"issues/{number}/events", list[_IssueEvent])]
        moves = [each for each in events if each in ("added_to_merge_queue", "removed_from_merge_queue")]
        return moves[-1:] == ["removed_from_merge_queue"] and "merged" not in events

    def remarks(self, number: int) -> list[PullRemark]:
        comments = self._list(f"issues/{number}/comments", list[_Comment])
        on_lines = self._list(f"pulls/{number}/comments", list[_LineComment])
        reviews = self._list(f"pulls/{number}/reviews", list[_Review])
        withdrawn = {each.id for each in reviews if each.state in ("PENDING", "DISMISSED")}
        found = [_remark("comment", each) for each in comments]
        found += [_remark("review", each) for each in reviews if each.state in ("COMMENTED", "CHANGES_REQUESTED")]
        found += [
            _remark("line", each, each.path, None if each.side == "LEFT" else each.line)
            for each in on_lines
            if each.pull_request_review_id not in withdrawn
        ]
        return [each for each in found if each.author and each.text.strip()]

    def may_write(self, user: str) -> bool:
        """A comment's `author_association` would not do: a MEMBER or a COLLABORATOR may have read access alone."""
        return self._client.permission_of(user) in ("admin", "write")

    def failed_jobs(self, commit: str, warn: Callable[[str], None]) -> list[FailedJob]:
        """CI reports in three ways, each with its own permission. A fine-grained token cannot have that for checks.

        The jobs of Actions are check runs too, but only its own API says which workflow they belong to.
        """
        statuses = self._if_allowed(f"commits/{commit}/status", _Statuses)
        workflows = self._if_allowed("actions/runs", _WorkflowRuns, {"head_sha": commit})
        checks = self._if_allowed(f"commits/{commit}/check-runs", _CheckRuns)
        if statuses is None:
            warn("The token may not read commit statuses, so CI that reports in that way is not answered.")
        if workflows is None and checks is None:
            warn("The token may read neither Actions nor checks, so their failures are not answered.")

        runs = [each for page in workflows or () for each in page.workflow_runs]
        suites = {each.check_suite_id for each in runs}
        check_runs = [each for page in checks or () for each in page.check_runs]
        other_checks = [each for each in check_runs if not (each.check_suite and each.check_suite.id in suites)]
        failed_statuses = [
            FailedJob(name=each.context, text=each.description or "", url=each.target_url or "")
            for page in statuses or ()
            for each in page.statuses  # only the newest of each context
            if each.state in ("failure", "error")
        ]
        return [*failed_statuses, *self._failed_in_workflows(runs), *self._failed_checks(other_checks)]

    def _failed_in_workflows(self, runs: list[_WorkflowRun]) -> Iterator[FailedJob]:
        newest = {(each.workflow_id, each.event): each for each in sorted(runs, key=lambda each: each.id)}
        for run in newest.values():
            pages = self._pages(f"actions/runs/{run.id}/jobs", _Jobs) if run.conclusion in _FAILED else ()
            for job in (each for page in pages for each in page.jobs if each.conclusion in _FAILED):
                if job.id not in self._explanations:
                    annotations = self._annotations(int(job.check_run_url.rpartition("/")[2]))
                    log = end_of_log(self._client.lines(f"actions/jobs/{job.id}/logs"))
                    self._explanations[job.id] = _lines(*annotations, log and f"The end of its log:\n{log}")
                name = f"{job.workflow_name} / {job.name}" if job.workflow_name else job.name
                yield FailedJob(name=name, text=self._explanations[job.id], url=job.html_url or "")

    def _failed_checks(self, runs: list[_CheckRun]) -> Iterator[FailedJob]:
        """GitHub lists the newest run in each suite, and a commit may have several suites of one app."""
        newest = {(each.app and each.app.slug, each.name): each for each in sorted(runs, key=lambda each: each.id)}
        for run in newest.values():
            if run.conclusion in _FAILED:
                text = _lines(run.output.title, run.output.summary, *self._annotations(run.id), run.output.text)
                yield FailedJob(name=run.name, text=text, url=run.html_url or "")

    def _annotations(self, check_run: int) -> list[str]:
        pages = self._if_allowed(f"check-runs/{check_run}/annotations", list[_Annotation]) or []
        failures = [each for page in pages for each in page if each.annotation_level == "failure" and each.message]
        return [
            f"{each.path}:{each.start_line}: {each.message}"[:MAX_ANNOTATION_CHARS]
            for each in failures[:MAX_ANNOTATIONS]
        ]

    def _if_allowed(self, path: str, kind: type[T], query: Query | None = None) -> list[T] | None:
        """The pages. A server on which Actions are turned off answers 404."""
        try:
            return list(self._pages(path, kind, query))
        except ForgeRefused as error:
            if error.status in (403, 404):
                return None
            raise

    def _list(self, path: str, kind: type[list[T]]) -> list[T]:
        return [each for page in self._pages(path, kind) for each in page]

    def _pages(self, path: str, kind: type[T], query: Query | None = None) -> Iterator[T]:
        """The `Link` header gives the query of each next page."""
        query = {**(query or {}), "per_page": PAGE_SIZE}
        for _ in range(MAX_PAGES):
            reply = self._client.get(path, query)
            yield parse(reply, kind)
            if "next" not in reply.links:
                return
            query = dict(parse_qsl(urlsplit(reply.links["next"]["url"]).query))
        raise too_many_pages(path)


def _remark(kind: str, said: _Comment, path: str | None = None, line: int | None = None) -> PullRemark:
    author = said.user.login if said.user else ""
    return PullRemark(key=f"{kind}:{said.id}", author=author, text=said.body, path=path, line=line)


def _lines(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))


def end_of_log(lines: Iterable[str]) -> str:
    """The lines up to a job's last error. What follows that is its cleaning up."""
    recent: deque[str] = deque(maxlen=MAX_LOG_LINES)
    before_error: list[str] = []
    for line in lines:
        recent.append(_LOG_MARKUP.sub("", line))
        if recent[-1].startswith("##[error]"):
            before_error = list(recent)
    return "\n".join(before_error or recent)[-MAX_LOG_CHARS:]
