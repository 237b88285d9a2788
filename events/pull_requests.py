"""Events in the life of a pull request."""

from typing import Literal

from charter.events.envelope import PacketEvent

ForgeState = Literal["open", "merged", "closed"]


class PullRequestSeen(PacketEvent, tag="pull_request.seen", kw_only=True):
    """The packet's work is in this pull request, which is new or has changed.

    `commit` is what its merge left on the base. With the state `closed`, it was merged before this work reached it.
    `unanswered` counts the comments and failed CI jobs that the limit on rounds holds back.
    """

    since_format = 2

    branch: str
    url: str
    number: int
    state: ForgeState
    commit: str | None = None
    unanswered: int = 0
