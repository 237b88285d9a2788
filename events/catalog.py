"""Every event type that this version can read."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from msgspec import Struct, StructMeta
from msgspec.structs import fields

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
    | packets.PacketLost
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


def blobs_named(value: Struct) -> list[str]:
    """The blobs that an event names: every field, at any depth, whose name ends in `_blob`."""
    own, nested = _blob_fields(type(value))
    found = [blob for name in own if (blob := getattr(value, name))]
    for name in nested:
        if field := getattr(value, name):
            for record in field if type(field) is tuple else [field]:
                found += blobs_named(record)
    return found


@cache
def _blob_fields(kind: type[Struct]) -> tuple[list[str], list[str]]:
    """The fields that name a blob, and those whose records may."""
    own = [name for name in kind.__struct_fields__ if name.endswith("_blob")]
    return own, [field.name for field in fields(kind) if _may_name_blobs(field.type)]


def _may_name_blobs(hint: Any) -> bool:
    return any(_blob_fields(hint)) if isinstance(hint, StructMeta) else any(map(_may_name_blobs, get_args(hint)))


def trees_named(event: Event) -> Iterator[str]:
    """The git trees that an event names: every field called `tree` or ending in `_tree`, also in its verdict."""
    for holder in filter(None, [event, getattr(event, "verdict", None)]):
        yield from filter(None, (getattr(holder, name) for name in _tree_fields(holder.__struct_fields__)))


@cache
def _tree_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name == "tree" or name.endswith("_tree")]
