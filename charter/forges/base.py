"""What Charter needs of a forge. tests/forges/test_contract.py holds every adapter to it."""

from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.requests import ForgeState


class ForgeRefused(CharterError):
    """The forge said no, and will say so again until a person acts."""

    code = "forge_refused"

    def __init__(self, message: str, hint: str = "", *, status: int | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class ForgeAway(CharterError):
    """An outage or a rate limit. A request that writes may still have been carried out."""

    code = "forge_away"


class Pull(Struct, kw_only=True, frozen=True):
    number: int
    url: str
    state: ForgeState
    base: str
    merge_commit: str | None = None  # what a merge, a squash or a rebase left at the tip of `base`
    merged_by: str | None = None
    approved_by: tuple[str, ...] = ()  # once it is merged: those with write access whose approval stood at the merge
    ejected: bool = False  # it is open, and was taken out of the merge queue


class PullRemark(Struct, kw_only=True, frozen=True):
    """A comment, or the text of a review. No other remark on its pull request has its `key`."""

    key: str
    author: str
    text: str
    path: str | None = None
    line: int | None = None  # in the new version of the file


class FailedJob(Struct, kw_only=True, frozen=True):
    name: str
    text: str = ""
    url: str = ""


class Forge(Protocol):
    """One repository on a forge. Every method may raise `ForgeAway` or `ForgeRefused`."""

    def find(self, branch: str, since: datetime) -> Pull | None:
        """The pull request from this repository's own `branch`, in any state. It was not opened before `since`."""

    def open(self, branch: str, base: str, title: str, description: str) -> Pull:
        """A forge refuses this while another from `branch` into `base` is open."""

    def get(self, number: int) -> Pull: ...

    def remarks(self, number: int) -> list[PullRemark]:
        """By anyone. Drafts, dismissed reviews and the text of an approval are left out."""

    def may_write(self, user: str) -> bool: ...

    def failed_jobs(self, commit: str, warn: Callable[[str], None]) -> list[FailedJob]:
        """The CI jobs whose newest run on `commit` failed, and was not cancelled. `warn` hears what is unreadable."""

    def close(self) -> None: ...
