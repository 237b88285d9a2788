"""Events of `charter land`, which takes landed work to another branch."""

from charter.events.envelope import RequestEvent


class CommitPicked(RequestEvent, tag="commit.picked", kw_only=True):
    """`commit` is the landed commit `original`, or its copy, as it was checked for `branch`. The branch moves next."""

    since_format = 2

    branch: str
    original: str
    commit: str
    tree: str
