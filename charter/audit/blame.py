"""`blame`: from a line of code to the packet that it came from."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from charter.audit.entries import EventFilter, read_events
from charter.audit.release.accounts import writers
from charter.audit.release.history import ChangeHistory, Recorded
from charter.audit.release.matching import Match, Matcher, claimed_by, own_changes
from charter.audit.release.report import Writer
from charter.audit.stories import StoryStep, story
from charter.diffs import hunks_in, sections
from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.requests import TreeRecorded
from charter.git import commits as git_blame
from charter.git.commits import Commit, read_commits, scratch_view
from charter.git.repository import Git, open_git
from charter.ledger.core import Ledger
from charter.names import printable
from charter.packets.views import Packet, Request
from charter.projections.state import State

MIN_MATCH_CHARS = 20  # a shorter line, such as `return None`, is anyone's unless its neighbours match too
Via = Literal["commit", "revert", "trailer", "diff"]
CLOCK_SLACK = timedelta(minutes=10)  # between the host that recorded a diff and the one that committed it
_END_OF_TIME = "9999-12-31T23:59:59Z"

_PUT_BACK = "This packet did not write the line: it had removed it, and the revert of its work put it back."
_SAME_CHANGE = (
    "The log does not have this commit, as after a squash or a rebase. It has the same change as the recorded work, "
    "but the checks may have judged other files."
)
_ALTERED = "Its commit differs from the recorded work, though not in this line. The checks judged other files."
_BY_TEXT = "Matched by its text in the recorded diffs. {why}, so the checks may have judged other files."


class TracedLine(Struct):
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
    written_by: tuple[Writer, ...]
    asked: StoryStep
    approvals: list[StoryStep]


class BlamedLine(Struct, kw_only=True):
    """As `Blame`, for one line of many. If no packet is known to have written it, `note` says where it is from."""

    file: str
    line: int
    text: str
    commit: str | None
    via: Via | None = None
    note: str | None = None
    packet: Packet | None = None
    request: Request | None = None
    written_by: tuple[Writer, ...] = ()
    asked: StoryStep | None = None
    approvals: list[StoryStep] = []


def blame(ledger: Ledger, file: Path | str, line: int) -> Blame:
    """Why a line exists. A relative `file` is from the working directory if that is in the checkout, or its top."""
    [found] = blame_lines(ledger, file, line, line)
    if found.packet is None:
        raise CharterError(f"No packet is known to have written {file}:{line}.", found.note or "", code="no_packet")
    return Blame(**asdict(found))


def blame_lines(
    ledger: Ledger, file: Path | str, first: int | None = None, last: int | None = None
) -> list[BlamedLine]:
    """As `blame`, for the lines from `first` to `last`. By default, for the whole file."""
    path, lines = _working_file(ledger, Path(file))
    numbers = _numbers(file, len(lines), first, last)
    origins = _last_changes(ledger, path, lines, numbers)
    story_of = cache(lambda packet: story(ledger, packet))
    writers_of = cache(lambda source: _writers(ledger, source))
    found = []
    for number, origin, source in zip(numbers, origins, _sources(ledger, origins), strict=True):
        text = lines[number - 1].decode(errors="replace").rstrip("\r")
        commit = origin.commit.id if origin.commit else None
        bare = BlamedLine(file=printable(path), line=number, text=text, commit=commit)
        if source is None:
            found.append(replace(bare, note=_why_no_packet(ledger, origin)))
            continue
        told = story_of(source.packet)
        request = next(request for request in told.requests if request.id == source.request)
        approvals = [step for step in told.steps if step.type == "packet.approved"]
        linked = replace(bare, via=source.via, note=source.note, packet=told.packet, request=request)
        found.append(replace(linked, written_by=writers_of(source), asked=told.asked, approvals=approvals))
    return found


def _writers(ledger: Ledger, source: LineSource) -> tuple[Writer, ...]:
    events = ledger.events_of(source.packet)
    last = max(each.seq for each in events if getattr(each, "request", None) == source.request)
    return writers(each for each in events if each.seq <= last)


def _working_file(ledger: Ledger, file: Path) -> tuple[str, list[bytes]]:
    path = (file if Path.cwd().is_relative_to(ledger.root) and file.exists() else ledger.root / file).resolve()
    if not path.is_file() or not path.is_relative_to(ledger.root):
        raise BadInput(f"There is no file {file} in {ledger.root}.", "Check the path.")
    lines = path.read_bytes().removesuffix(b"\n").split(b"\n") if path.stat().st_size else []
    return str(path.relative_to(ledger.root)), lines


def _numbers(file: Path | str, count: int, first: int | None, last: int | None) -> range:
    for number in (first, last):
        if number is not None and not 1 <= number <= count:
            raise BadInput(f"{file} has no line {number}: it has {count:,}.", "Lines count from 1.")
    if first and last and last < first:
        raise BadInput(f"The lines {first}-{last} run backwards.", f"Give {last}-{first}.")
    return range(first or 1, (last or count) + 1)


def _last_changes(ledger: Ledger, path: str, lines: list[bytes], numbers: range) -> list[TracedLine]:
    origins = {number: TracedLine(os.fsencode(path), lines, number - 1) for number in numbers}
    if ledger.location.git_dir and numbers:
        git = open_git(ledger.location, {"GIT_NO_REPLACE_OBJECTS": "1"})
        blamed = git_blame.blame_lines(git, path, numbers[0], numbers[-1])
        commits = {commit.id: commit for commit in read_commits(git, [each.commit for each in blamed.values()])}
        lines_at = cache(lambda name: git.objects.read(name).split(b"\n"))
        for number, each in blamed.items():
            then = lines_at(f"{each.commit}:{os.fsdecode(each.path)}")
            origins[number] = TracedLine(each.path, then, each.offset, commits[each.commit])
    return list(origins.values())


def _sources(ledger: Ledger, lines: Sequence[TracedLine]) -> Iterator[LineSource | None]:
    diffs, commits = RecordedDiffs(ledger), list(dict.fromkeys(line.commit for line in lines if line.commit))
    if not (commits and ledger.location.git_dir):
        yield from map(diffs.source, lines)
        return
    with scratch_view(ledger.location.git_dir) as git:
        committed = CommittedLines(ledger, git, commits, diffs)
        yield from [committed.source(line) if line.commit else diffs.source(line) for line in lines]


def _why_no_packet(ledger: Ledger, line: TracedLine) -> str:
    if line.commit is None:
        return "It is not committed."
    change = f"It comes from commit {line.commit.id[:12]}, by {line.commit.author.rpartition(' <')[0]}."
    if not (named := claimed_by(line.commit)):
        return change
    if strangers := sorted(set(named) - ledger.read(lambda state: state.taken(named))):
        return f"{change} That commit names {strangers[0]}, which this ledger does not have."
    return f"{change} That commit names {named[0]}, whose recorded work does not have this line."


class CommittedLines:
    """Finds a line by its commit, which is matched as in a release audit. Only a person's own commit goes by text."""

    def __init__(self, ledger: Ledger, git: Git, commits: Sequence[Commit], diffs: "RecordedDiffs") -> None:
        self._git = git
        self._diffs = diffs
        history = ChangeHistory.read(ledger, git, (packet for commit in commits for packet in claimed_by(commit)))
        if any(commit.id not in history.made for commit in commits):  # only then is the whole log read
            history = ChangeHistory.read(ledger, git)
        changes = own_changes(git, commits)
        self._matcher = Matcher(git, history, changes)
        self._matches = {own.commit.id: self._matcher.match(own) for own in changes}
        self._altered_lines: dict[tuple[str, bytes], set[int]] = {}

    def source(self, line: TracedLine) -> LineSource | None:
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

    def _writer(self, line: TracedLine, match: Match) -> Recorded | None:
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

    def _altered(self, line: TracedLine, match: Match) -> set[int]:
        """The lines of its file that the claimed work would not have given."""
        assert line.commit and match.expected
        key = line.commit.id, line.path
        if key not in self._altered_lines:
            trees = match.expected, line.commit.tree
            done = self._git.run("--literal-pathspecs", "diff-tree", "-aU0", *trees, "--", os.fsdecode(line.path))
            self._altered_lines[key] = {
                hunk.new_start - 1 + offset
                for hunk in hunks_in(done.stdout)
                for offset in range(sum(each.startswith(b"+") for each in hunk.lines))
            }
        return self._altered_lines[key]


class RecordedDiffs:
    """Finds a line by its text. That is an inference."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._parts: dict[bytes, list[tuple[TreeRecorded, bytes]]] = {}

    def source(self, line: TracedLine) -> LineSource | None:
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
            parts = ((event, _part_for(self.text(event.diff_blob), path)) for event in self._events)
            self._parts[path] = [(event, part) for event, part in parts if part]
        return self._parts[path]

    @cached_property
    def _events(self) -> list[TreeRecorded]:
        entries = read_events(self._ledger, EventFilter(types="tree.recorded"))
        return [entry.event for entry in entries if isinstance(entry.event, TreeRecorded)]


def likeness(diff: bytes, path: bytes, lines: Sequence[bytes], index: int) -> int:
    """How many characters, around and in `lines[index]`, match a hunk that added that line to `path`. 0 if too few."""
    best, wanted = 0, lines[index].strip()
    for found in hunks_in(_part_for(diff, path)) if wanted in diff else ():
        hunk = [(line.startswith(b"+"), line[1:].strip()) for line in found.lines if not line.startswith(b"-")]
        texts = [text for _, text in hunk]
        for at in (at for at, (added, text) in enumerate(hunk) if added and text == wanted):
            above = _common(texts[:at][::-1], lines[:index][::-1])
            below = _common(texts[at:], lines[index:])
            size = sum(len(text) + 1 for text in above + below)
            if size >= MIN_MATCH_CHARS or len(above + below) == len(hunk):
                best = max(best, size)
    return best


def _common(recorded: Sequence[bytes], present: Sequence[bytes]) -> list[bytes]:
    same = []
    for text, line in zip(recorded, present, strict=False):
        if text != line.strip():
            break
        same.append(text)
    return same


def _part_for(diff: bytes, path: bytes) -> bytes:
    """The part of a diff that leaves this file, as a diff of its own. Empty if there is none."""
    return b"".join(diff[each.start : each.end] for each in sections(diff) if each.name == path and each.added)
