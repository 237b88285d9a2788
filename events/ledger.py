"""Events about the ledger itself, and about runs, which span packets."""

from typing import Literal

from charter.events.envelope import Event, Record, Text
from charter.events.packets import Proof
from charter.events.requests import CheckRun


class LedgerCreated(Event, tag="ledger.created", kw_only=True):
    """Always event 1."""

    ledger: str
    format: int


class LedgerUpgraded(Event, tag="ledger.upgraded", kw_only=True):
    """What follows needs a Charter that knows this format."""

    format: int


class LossAccepted(Event, tag="ledger.loss_accepted", kw_only=True):
    """A person accepted that acknowledged history is gone. The log had reached `lost_seq`, with `lost_hash`."""

    lost_seq: int | None = None
    lost_hash: str | None = None
    reason: Text


class BlobsRedacted(Event, tag="blob.redacted", kw_only=True):
    """These blobs were removed from the store on purpose."""

    blobs: tuple[str, ...]
    reason: Text


class DroppedRef(Record, kw_only=True, frozen=True):
    """A ref that pointed to `commit`, here or on a git remote. If it was `archived`, that commit is still kept."""

    name: str
    commit: str
    remote: str | None = None
    archived: bool = False


class GarbageCollected(Event, tag="garbage.collected", kw_only=True):
    """`gc` was about to delete these refs, and to give up these trees, which only the named packets recorded."""

    dropped_refs: tuple[DroppedRef, ...] = ()
    dropped_trees: tuple[str, ...] = ()
    named_packets: tuple[str, ...] = ()


class RunStarted(Event, tag="run.started", kw_only=True):
    """One `charter agent --exec` began, with this version of Charter and this masked configuration."""

    run: str
    version: str
    config_blob: str
    jobs: int
    target: str | None = None


class BaseChecked(Event, tag="run.base_checked", kw_only=True):
    """One of the project's checks ran on the files that a run starts from."""

    run: str
    tree: str
    check: CheckRun


class RunnerPaused(Event, tag="runner.paused", kw_only=True):
    """A runner hit a limit or an outage, and gets no work before `until`."""

    run: str
    runner: str
    until: str
    reason: Text


class RunEnded(Event, tag="run.ended", kw_only=True):
    """The run stopped dispatching, for this reason."""

    run: str
    reason: Text


class CommitApproved(Event, tag="commit.approved", kw_only=True):
    """A person signed the change from `base_tree` to `tree`, of a commit that no packet made, after the fact."""

    commit: str
    base_tree: str
    tree: str
    reason: Text
    statement: str
    signature: str
    key_owner: str | None = None


class Remark(Record, kw_only=True, frozen=True):
    """One finding about a change."""

    kind: str
    message: Text
    file: str | None = None
    line: int | None = None


class ChangeChecked(Event, tag="change.checked", kw_only=True):
    """`charter check` judged a change that no packet made. `client` and `session` are those of a hook that asked."""

    base_tree: str
    tree: str
    commit: str | None = None
    outcome: Literal["pass", "fix", "hold"]
    verified: bool
    proof: Proof
    proving_tests: tuple[Text, ...] = ()
    findings: tuple[Remark, ...] = ()
    checks: tuple[CheckRun, ...] = ()
    client: str | None = None
    session: Text | None = None
