"""Which packet wrote a line. Its commit is matched as in a release audit; only a person's own commit goes by text."""

import os
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

from msgspec import Struct

from charter.audit.diff_search import likeness, part_for
from charter.audit.entries import EventFilter, read_events
from charter.audit.release.history import History, Recorded
from charter.audit.release.matching import Match, Matcher, claimed_by, own_changes
from charter.events.envelope import timestamp
from charter.events.requests import TreeRecorded
from charter.git.commits import Commit
from charter.git.repository import Git
from charter.ledger.core import Ledger
from charter.projections.state import State

Via = Literal["commit", "revert", "trailer", "diff"]
CLOCK_SLACK = timedelta(minutes=10)  # between the host that recorded a diff and the one that committed it
_END_OF_TIME = "9999-12-31T23:59:59Z"
_NEW_LINES = re.compile(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)

_PUT_BACK = "This packet did not write the line: it had removed it, and the revert of its work put it back."
_SAME_CHANGE = (
    "The log does not have this commit, as after a squash or a rebase. It has the same change as the recorded work, "
    "but the checks may have judged other files."
)
_ALTERED = "Its commit differs from the recorded work, though not in this line. The checks judged other files."
_BY_TEXT = "Matched by its text in the recorded diffs. {why}, so the checks may have judged other files."


class Line(Struct):
    """A line as the commit that added it has it. With no commit, as the working file has it."""

    path: bytes
    lines: list[bytes]
    index: int
    commit: Commit | None = None

    @property
    def latest_ts(self) -> str:
        """What was recorded later than this cannot be where the line came from."""
        if self.commit is None:
            return _END_OF_TIME
        return timestamp(datetime.fromtimestamp(self.commit.committed, UTC) + CLOCK_SLACK)


class LineSource(Struct, frozen=True):
    packet: str
    request: str
    via: Via
    note: str | None = None


class RecordedDiffs:
    """Finds a line by its text. That is an inference."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._parts: dict[bytes, list[tuple[TreeRecorded, bytes]]] = {}

    def source(self, line: Line) -> LineSource | None:
        """The closest match. Among equals, an attempt whose work stands, and then the latest."""
        parts, latest_ts = self._parts_for(line.path), line.latest_ts
        sizes = [
            (likeness(part, line.path, line.lines, line.index), e) for e, part in parts if e.happened_at <= latest_ts
        ]
        if not (best := max((size for size, _ in sizes), default=0)):
            return None

        def rank(state: State, event: TreeRecorded) -> tuple[bool, int]:
            packet = state.packet(event.packet)
            return packet.phase == "DONE" and packet.verdict_request == event.request, event.seq

        closest = [event for size, event in sizes if size == best]
        found = self._ledger.read(lambda state: max(closest, key=lambda event: rank(state, event)))
        why = "Its commit is not the same as any recorded change" if line.commit else "It is not committed"
        return LineSource(found.packet, found.request, "diff", _BY_TEXT.format(why=why))

    def text(self, blob: str | None) -> bytes:
        """Empty if it was redacted."""
        path = self._ledger.log.blobs.find(blob) if blob else None
        return path.read_bytes() if path else b""

    def _parts_for(self, path: bytes) -> list[tuple[TreeRecorded, bytes]]:
        if path not in self._parts:
            parts = ((event, part_for(self.text(event.diff_blob), path)) for event in self._events)
            self._parts[path] = [(event, part) for event, part in parts if part]
        return self._parts[path]

    @cached_property
    def _events(self) -> list[TreeRecorded]:
        entries = read_events(self._ledger, EventFilter(types="tree.recorded"))
        return [entry.event for entry in entries if isinstance(entry.event, TreeRecorded)]


class CommittedLines:
    def __init__(self, ledger: Ledger, git: Git, commits: Sequence[Commit], diffs: RecordedDiffs) -> None:
        self._git = git
        self._diffs = diffs
        history = History.read(ledger, git, (packet for commit in commits for packet in claimed_by(commit)))
        if any(commit.id not in history.made for commit in commits):  # only then is the whole log read
            history = History.read(ledger, git)
        changes = own_changes(git, commits)
        self._matcher = Matcher(git, history, changes)
        self._matches = {own.commit.id: self._matcher.match(own) for own in changes}
        self._altered_lines: dict[tuple[str, bytes], set[int]] = {}

    def source(self, line: Line) -> LineSource | None:
        assert line.commit
        match = self._matches[line.commit.id]
        if match.status == "outside":
            return self._diffs.source(line)
        if match.status == "altered" and line.index in self._altered(line, match):
            return None
        if (writer := self._writer(line, match)) is None:
            return None
        if writer.kind == "revert":
            return LineSource(writer.packet, writer.request, "revert", _PUT_BACK)
        if match.status == "exact":
            return LineSource(writer.packet, writer.request, "commit")
        has_only_trailer = writer.packet in claimed_by(line.commit) and not self._diffs.text(writer.diff_blob)
        note = _ALTERED if match.status == "altered" else _SAME_CHANGE
        return LineSource(writer.packet, writer.request, "trailer" if has_only_trailer else "diff", note)

    def _writer(self, line: Line, match: Match) -> Recorded | None:
        """Of the changes that add such a line, the one whose diff is closest around it, and then the latest."""
        if match.status == "exact":
            return match.changes[0]
        assert line.commit
        claimed, text = claimed_by(line.commit), line.lines[line.index]
        earlier = [each for each in match.changes if each.packet in claimed or each.ts <= line.latest_ts]
        adding = [each for each in earlier if self._matcher.patch_of(each).adds(text)]
        if len(adding) == 1:
            return adding[0]

        def closeness(each: Recorded) -> tuple[bool, int, int]:
            size = likeness(self._diffs.text(each.diff_blob), line.path, line.lines, line.index)
            return os.fsdecode(line.path) in self._matcher.patch_of(each).files, size, each.seq

        return max(adding or (earlier if match.status == "equivalent" else ()), key=closeness, default=None)

    def _altered(self, line: Line, match: Match) -> set[int]:
        """The lines of its file that the claimed work would not have given."""
        assert line.commit and match.expected
        key = line.commit.id, line.path
        if key not in self._altered_lines:
            trees = match.expected, line.commit.tree
            diff = self._git.text("--literal-pathspecs", "diff-tree", "-aU0", *trees, "--", os.fsdecode(line.path))
            self._altered_lines[key] = set(_new_lines(diff))
        return self._altered_lines[key]


def _new_lines(diff: str) -> Iterable[int]:
    for start, count in _NEW_LINES.findall(diff):
        yield from range(int(start) - 1, int(start) - 1 + int(count or 1))
