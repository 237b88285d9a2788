"""Every event type that this version can read."""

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


def blobs_named(event: Event) -> list[str]:
    """The blobs that an event names: every field, at any depth, whose name ends in `_blob`."""
    return _named(event, "blob")


def trees_named(event: Event) -> list[str]:
    """The git trees that an event names: every field, at any depth, that is called `tree` or ends in `_tree`."""
    return _named(event, "tree")


def _named(value: Struct, noun: str) -> list[str]:
    own, nested = fields_naming(type(value), noun)
    found = []
    for name in own:
        if text := getattr(value, name):
            found.append(text)
    for name in nested:
        if field := getattr(value, name):
            for record in field if type(field) is tuple else [field]:
                found += _named(record, noun)
    return found


@cache
def fields_naming(kind: type[Struct], noun: str) -> tuple[list[str], list[str]]:
    """The fields that name a blob or a tree, and those whose records may."""

    def may_name(hint: Any) -> bool:
        return any(fields_naming(hint, noun)) if isinstance(hint, StructMeta) else any(map(may_name, get_args(hint)))

    own = [name for name in kind.__struct_fields__ if name.rpartition("_")[2] == noun]
    return own, [field.name for field in fields(kind) if may_name(field.type)]
