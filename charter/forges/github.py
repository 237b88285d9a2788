"""GitHub and GitHub Enterprise, by the REST API."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

from msgspec import Struct

from charter.forges.base import FailedJob, ForgeRefused, Pull, Remark
from charter.forges.client import MAX_PAGES, Client, Query, parse, too_many_pages

T = TypeVar("T")

API_VERSION = "2022-11-28"
PAGE_SIZE = 100


class _User(Struct):
    login: str


class _Branch(Struct):
    ref: str


class _Pull(Struct):
    number: int
    html_url: str
    state: str
    base: _Branch
    merged_at: str | None
    merge_commit_sha: str | None  # until it is merged, that of a trial merge

    def plain(self) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            base=self.base.ref,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
        )


class _Comment(Struct):
    id: int
    user: _User | None  # null for a deleted account
    body: str = ""


class _Review(_Comment, kw_only=True):
    state: str


class _LineComment(_Comment, kw_only=True):
    pull_request_review_id: int | None
    path: str
    line: int | None = None  # null once the line has changed
    side: str | None = None


class _Permission(Struct):
    permission: str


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


class _CheckRun(Struct):
    name: str
    conclusion: str | None
    html_url: str | None
    output: _Output


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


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
        self._client = Client(f"{api_of(site)}/repos/{quote(owner)}/{quote(name)}", headers)

    def close(self) -> None:
        self._client.close()

    def find(self, branch: str, since: datetime) -> Pull | None:
        found = parse(self._client.get("pulls", {"head": f"{self._owner}:{branch}", "state": "all"}), list[_Pull])
        return found[0].plain() if found else None

    def open(self, branch: str, base: str, title: str, description: str) -> Pull:
        reply = self._client.post("pulls", {"head": branch, "base": base, "title": title, "body": description})
        return parse(reply, _Pull).plain()

    def get(self, number: int) -> Pull:
        return parse(self._client.get(f"pulls/{number}"), _Pull).plain()

    def remarks(self, number: int) -> list[Remark]:
        comments = [each for page in self._pages(f"issues/{number}/comments", list[_Comment]) for each in page]
        on_lines = [each for page in self._pages(f"pulls/{number}/comments", list[_LineComment]) for each in page]
        reviews = [each for page in self._pages(f"pulls/{number}/reviews", list[_Review]) for each in page]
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
        try:
            reply = self._client.get(f"collaborators/{quote(user, safe='')}/permission")
        except ForgeRefused as error:
            if error.status == 404:
                return False
            raise
        return parse(reply, _Permission).permission in ("admin", "write")

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        """Both lists have only the latest run of each job."""
        statuses = [each for page in self._pages(f"commits/{commit}/status", _Statuses) for each in page.statuses]
        runs = [each for page in self._pages(f"commits/{commit}/check-runs", _CheckRuns) for each in page.check_runs]
        return [
            *(
                FailedJob(name=each.context, text=each.description or "", url=each.target_url or "")
                for each in statuses
                if each.state in ("failure", "error")
            ),
            *(
                FailedJob(name=each.name, text=_text_of(each.output), url=each.html_url or "")
                for each in runs
                if each.conclusion in ("failure", "timed_out")
            ),
        ]

    def _pages(self, path: str, kind: type[T]) -> Iterator[T]:
        """The `Link` header gives the query of each next page."""
        query: Query = {"per_page": PAGE_SIZE}
        for _ in range(MAX_PAGES):
            reply = self._client.get(path, query)
            yield parse(reply, kind)
            if "next" not in reply.links:
                return
            query = dict(parse_qsl(urlsplit(reply.links["next"]["url"]).query))
        raise too_many_pages(path)


def _remark(kind: str, said: _Comment, path: str | None = None, line: int | None = None) -> Remark:
    author = said.user.login if said.user else ""
    return Remark(key=f"{kind}:{said.id}", author=author, text=said.body, path=path, line=line)


def _text_of(output: _Output) -> str:
    return "\n".join(filter(None, (output.title, output.summary, output.text)))
