"""Every event type that this version can read."""

from collections.abc import Iterator
from functools import cache
from typing import get_args

from msgspec import Struct, StructMeta

from charter.events import envelope, ledger, packets, requests, specs, work
from charter.events.envelope import Event

AnyEvent = (
    ledger.LedgerCreated
    | ledger.LedgerUpgraded
    | ledger.LossAccepted
    | ledger.BlobsRedacted
    | ledger.GarbageCollected
    | ledger.RunStarted
    | ledger.BaseChecked
    | ledger.RunnerPaused
    | ledger.RunEnded
    | ledger.CommitApproved
    | ledger.ChangeChecked
    | packets.PacketCreated
    | packets.PacketEdited
    | packets.PacketClaimed
    | packets.PacketReleased
    | packets.PhaseChanged
    | packets.PacketRetried
    | packets.PacketRevised
    | packets.PacketKept
    | packets.CommandsHeld
    | packets.PacketApproved
    | packets.ResultRecorded
    | packets.PacketRechecked
    | packets.SetupRan
    | requests.RequestPlanned
    | requests.WorkspacePrepared
    | requests.RequestStarted
    | requests.RequestReported
    | requests.RequestExited
    | requests.TreeRecorded
    | requests.CheckRan
    | requests.SecondAttempted
    | requests.ReviewRecorded
    | requests.ApprovalsCounted
    | requests.LandingStarted
    | requests.LandingFinished
    | requests.LandingAbandoned
    | requests.BranchPublished
    | requests.RequestClosed
    | requests.CommitPicked
    | requests.PullRequestSeen
    | specs.AnySpecEvent
)

EVENT_TYPES: dict[str, type[Event]] = {cls.__struct_config__.tag: cls for cls in get_args(AnyEvent)}


def field_names() -> dict[str, tuple[str, ...]]:
    """The fields of every event type, and of every record that one can hold."""
    return {
        name: value.__struct_fields__
        for module in (envelope, ledger, packets, requests, specs, work)
        for name, value in vars(module).items()
        if isinstance(value, StructMeta) and issubclass(value, Struct)
    }


def blobs_named(value: Struct) -> Iterator[str]:
    """The blobs that an event names: every field, at any depth, whose name ends in `_blob`."""
    for name in value.__struct_fields__:
        field = getattr(value, name)
        if not field:
            continue
        if name.endswith("_blob"):
            yield field
        elif isinstance(field, Struct):
            yield from blobs_named(field)
        elif isinstance(field, tuple) and isinstance(field[0], Struct):
            for item in field:
                yield from blobs_named(item)


def trees_named(event: Event) -> Iterator[str]:
    """The git trees that an event names: every field called `tree` or ending in `_tree`, also in its verdict."""
    for holder in filter(None, [event, getattr(event, "verdict", None)]):
        yield from filter(None, (getattr(holder, name) for name in _tree_fields(holder.__struct_fields__)))


@cache
def _tree_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name == "tree" or name.endswith("_tree")]
