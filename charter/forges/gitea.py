"""Gitea, and Forgejo, which has the same API."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import takewhile
from typing import TypeVar
from urllib.parse import quote

from httpx2 import Response
from msgspec import Struct
from msgspec.structs import replace

from charter.forges.base import FailedJob, ForgeRefused, Pull, PullRemark
from charter.forges.client import MAX_PAGES, ForgeClient, Query, parse, too_many_pages

T = TypeVar("T")

PAGE_SIZE = 50  # a server may give fewer
CANCELLED = "Has been cancelled"  # Actions give such a job the status `failure`, and this text in every language


class _User(Struct):
    id: int  # below 1 for a deleted account, and for Actions
    login: str


class _Branch(Struct):
    label: str  # `ref` stops being the name once the branch is deleted
    repo_id: int


class _Pull(Struct):
    number: int
    html_url: str
    state: str
    head: _Branch
    base: _Branch
    merged: bool
    merge_commit_sha: str | None
    merged_at: datetime | None
    merged_by: _User | None
    created_at: datetime

    def plain(self) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            state="merged" if self.merged else "open" if self.state == "open" else "closed",
            base=self.base.label,
            merge_commit=self.merge_commit_sha if self.merged else None,
            merged_by=_name_of(self.merged_by) or None,
        )


class _Comment(Struct):
    id: int
    user: _User | None
    body: str


class _Review(_Comment):
    state: str
    dismissed: bool
    official: bool  # it counts toward a merge
    submitted_at: datetime
    comments_count: int


class _LineComment(_Comment):
    path: str
    position: int  # the line in the new file, or 0 for a line of the old one


class _Status(Struct):
    status: str
    context: str
    description: str
    target_url: str


class _Statuses(Struct):
    statuses: list[_Status] | None


class Gitea:
    def __init__(self, site: str, owner: str, name: str, token: str) -> None:
        headers = {"Authorization": f"token {token}", "Accept": "application/json"}
        self._client = ForgeClient(f"{site}/api/v1/repos/{quote(owner)}/{quote(name)}", headers)

    def close(self) -> None:
        self._client.close()

    def find(self, branch: str, since: datetime) -> Pull | None:
        """The list has no filter by head. It starts with the newest."""
        pulls = self._items("pulls", lambda reply: parse(reply, list[_Pull]), {"state": "all"})
        for pull in takewhile(lambda each: each.created_at >= since, pulls):
            if pull.head.label == branch and pull.head.repo_id == pull.base.repo_id:
                return self.get(pull.number)  # the list does not say who merged it
        return None

    def open(self, branch: str, base: str, title: str, description: str) -> Pull:
        reply = self._client.post("pulls", {"head": branch, "base": base, "title": title, "body": description})
        return parse(reply, _Pull).plain()

    def get(self, number: int) -> Pull:
        pull = parse(self._client.get(f"pulls/{number}"), _Pull)
        if not (pull.merged and pull.merged_at):
            return pull.plain()
        verdicts = {
            _name_of(each.user): each.state == "APPROVED" and each.official and not each.dismissed
            for each in self._reviews(number)
            if each.state in ("APPROVED", "REQUEST_CHANGES") and each.submitted_at <= pull.merged_at
        }
        return replace(
            pull.plain(), approved_by=tuple(user for user, approves in verdicts.items() if user and approves)
        )

    def _reviews(self, number: int) -> Iterator[_Review]:
        return self._items(f"pulls/{number}/reviews", lambda reply: parse(reply, list[_Review]))

    def remarks(self, number: int) -> list[PullRemark]:
        """Only the list of reviews has pages."""
        comments = parse(self._client.get(f"issues/{number}/comments"), list[_Comment])
        found = [_remark("comment", each) for each in comments]
        for review in self._reviews(number):
            if review.dismissed or review.state == "PENDING":
                continue
            if review.state in ("COMMENT", "REQUEST_CHANGES"):
                found.append(_remark("review", review))
            if review.comments_count:
                on_lines = parse(self._client.get(f"pulls/{number}/reviews/{review.id}/comments"), list[_LineComment])
                found += [_remark("line", each, each.path, each.position or None) for each in on_lines]
        return [each for each in found if each.author and each.text.strip()]

    def may_write(self, user: str) -> bool:
        try:
            return self._client.permission_of(user) in ("owner", "admin", "write")
        except ForgeRefused as error:
            if error.status == 403:
                hint = "Gitea tells only a repository's administrators. Make the token's user one."
                raise ForgeRefused("The token may not ask who has write access.", hint) from None
            raise

    def failed_jobs(self, commit: str, warn: Callable[[str], None]) -> list[FailedJob]:
        """Actions report their jobs as statuses too."""
        statuses = self._items(f"commits/{commit}/status", lambda reply: parse(reply, _Statuses).statuses or [])
        return [
            FailedJob(name=each.context, text=each.description, url=each.target_url)
            for each in statuses
            if each.status in ("failure", "error") and each.description != CANCELLED
        ]

    def _items(self, path: str, read: Callable[[Response], list[T]], query: Query | None = None) -> Iterator[T]:
        """Not every list has a `Link` header, so this goes by `X-Total-Count`, or on to an empty page."""
        count = 0
        for page in range(1, MAX_PAGES + 1):
            reply = self._client.get(path, {**(query or {}), "limit": PAGE_SIZE, "page": page})
            items = read(reply)
            yield from items
            count += len(items)
            if not items or str(count) == reply.headers.get("X-Total-Count"):
                return
        raise too_many_pages(path)


def _remark(kind: str, said: _Comment, path: str | None = None, line: int | None = None) -> PullRemark:
    return PullRemark(key=f"{kind}:{said.id}", author=_name_of(said.user), text=said.body, path=path, line=line)


def _name_of(user: _User | None) -> str:
    return user.login if user and user.id > 0 else ""
