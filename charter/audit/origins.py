"""`blame`: from a line of code to the packet that it came from."""

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.audit.diff_search import likeness
from charter.audit.entries import EventFilter, read_events
from charter.audit.stories import Step, story
from charter.events.envelope import Event, timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.requests import BranchPublished, LandingStarted, TreeRecorded
from charter.git.patches import unquoted
from charter.git.repository import open_git
from charter.ledger.core import Ledger
from charter.packets.views import Packet, Request
from charter.projections.state import State
from charter.rules.names import printable

Via = Literal["commit", "revert", "trailer", "diff"]
CLOCK_SLACK = timedelta(minutes=10)  # between the host that recorded a diff and the one that committed it
_PACKET_TRAILER = re.compile(r"^\s*Charter-Packet: (wp-[0-9a-f]{8})\s*$", re.MULTILINE)


class Blame(Struct, kw_only=True):
    """`via` is `commit` when the ledger recorded that very commit. Otherwise `note` says what the link rests on."""

    file: str
    line: int
    text: str
    commit: str | None
    via: Via
    note: str | None
    packet: Packet
    request: Request
    asked: Step
    approvals: list[Step]


class _Line(Struct):
    """A line as the commit that added it has it. With no commit, as the working file has it."""

    path: bytes
    lines: list[bytes]
    index: int
    commit: str | None = None
    message: str = ""
    author: str = ""
    latest_ts: str = "9"  # a diff that was recorded later than this cannot be where the line came from


def blame(ledger: Ledger, file: Path | str, line: int) -> Blame:
    """Why a line exists. A relative `file` is from the working directory if that is in the checkout, or its top."""
    origin = _last_change(ledger, working := _working_line(ledger, Path(file), line))
    packet_id, request_id, via = _source(ledger, origin, f"{file}:{line}")
    told = story(ledger, packet_id)
    return Blame(
        file=printable(os.fsdecode(working.path)),
        line=line,
        text=working.lines[working.index].decode(errors="replace").rstrip("\r"),
        commit=origin.commit,
        via=via,
        note=_note(origin, via),
        packet=told.packet,
        request=next(request for request in told.requests if request.id == request_id),
        asked=told.asked,
        approvals=[step for step in told.steps if step.type == "packet.approved"],
    )


def _working_line(ledger: Ledger, file: Path, line: int) -> _Line:
    path = (file if Path.cwd().is_relative_to(ledger.root) and file.exists() else ledger.root / file).resolve()
    if not path.is_file() or not path.is_relative_to(ledger.root):
        raise BadInput(f"There is no file {file} in {ledger.root}.", "Check the path.")
    lines = path.read_bytes().removesuffix(b"\n").split(b"\n") if path.stat().st_size else []
    if not 1 <= line <= len(lines):
        raise BadInput(f"{file} has no line {line}: it has {len(lines):,}.", "Lines count from 1.")
    return _Line(os.fsencode(path.relative_to(ledger.root)), lines, line - 1)


def _last_change(ledger: Ledger, line: _Line) -> _Line:
    if ledger.location.git_dir is None:
        return line
    git, number = open_git(ledger.location), line.index + 1
    done = git.run("blame", "--porcelain", f"-L{number},{number}", "--", os.fsdecode(line.path), ok=None)
    first, *rest = done.stdout.split(b"\n")
    if done.returncode or not first.split()[0].strip(b"0"):  # untracked, or not yet committed
        return line
    commit, original = first.decode().split()[:2]
    fields = {name: value for name, _, value in (each.partition(b" ") for each in rest)}
    path = unquoted(fields[b"filename"])
    return _Line(
        path,
        git.run("cat-file", "blob", f"{commit}:{os.fsdecode(path)}").stdout.split(b"\n"),
        int(original) - 1,
        commit,
        git.run("cat-file", "commit", commit).stdout.decode(errors="replace"),
        fields[b"author"].decode(errors="replace"),
        timestamp(datetime.fromtimestamp(int(fields[b"committer-time"]), UTC) + CLOCK_SLACK),
    )


def _source(ledger: Ledger, line: _Line, place: str) -> tuple[str, str, Via]:
    named = _PACKET_TRAILER.findall(line.message)
    known = ledger.read(lambda state: state.taken(named))
    events = [entry.event for packet in sorted(known) for entry in read_events(ledger, EventFilter(packet=packet))]
    for event in reversed(events):
        if isinstance(event, LandingStarted | BranchPublished | TreeRecorded) and event.commit == line.commit:
            return (
                event.packet,
                event.request,
                "revert" if isinstance(event, LandingStarted) and event.revert else "commit",
            )
    every = (entry.event for entry in read_events(ledger, EventFilter(types="tree.recorded")))
    if found := _best_diff(ledger, line, events) or _best_diff(ledger, line, every):
        return found.packet, found.request, "diff"
    if len(known) == 1 and (worked := ledger.read(lambda state: state.packet(min(known)).worked)):
        return min(known), worked, "trailer"
    change = f"It comes from commit {line.commit[:12]}, by {line.author}." if line.commit else "It is not committed."
    strangers = sorted(set(named) - known)
    hint = f"That commit names {strangers[0]}, which this ledger does not have." if strangers else ""
    raise CharterError(f"No packet is known to have written {place}.", f"{change} {hint}".strip(), code="no_packet")


def _best_diff(ledger: Ledger, line: _Line, events: Iterable[Event]) -> TreeRecorded | None:
    """The closest match. Among equals, an attempt whose work stands, and then the latest."""
    best, closest = 1, list[TreeRecorded]()
    for event in events:
        if isinstance(event, TreeRecorded) and event.happened_at <= line.latest_ts:
            path = ledger.log.blobs.find(event.diff_blob)
            size = likeness(path.read_bytes(), line.path, line.lines, line.index) if path else 0
            if size >= best:
                best, closest = size, [*closest, event] if size == best else [event]

    def rank(state: State, event: TreeRecorded) -> tuple[bool, int]:
        packet = state.packet(event.packet)
        return packet.phase == "DONE" and packet.verdict_request == event.request, event.seq

    return ledger.read(lambda state: max(closest, key=lambda event: rank(state, event), default=None))


def _note(line: _Line, via: Via) -> str | None:
    if via == "commit":
        return None
    if via == "revert":
        return "This packet did not write the line: it had removed it, and the revert of its work put it back."
    if via == "trailer":
        return "Only the commit's trailer says so: Charter did not make this commit, and no recorded diff has the line."
    why = "Charter did not make this commit, as after a squash or a rebase" if line.commit else "It is not committed"
    return f"Matched by its text in the recorded diffs. {why}, so the checks may have judged other files."
