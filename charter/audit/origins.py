"""`blame`: from a line of code to the packet that it came from."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from charter.audit.line_sources import CommittedLines, Line, LineSource, RecordedDiffs, Via
from charter.audit.release.matching import claimed_by
from charter.audit.stories import Step, story
from charter.events.errors import BadInput, CharterError
from charter.git import blame as git_blame
from charter.git.commits import read_commits, scratch_view
from charter.git.repository import open_git
from charter.ledger.core import Ledger
from charter.packets.views import Packet, Request
from charter.rules.names import printable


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
    asked: Step | None = None
    approvals: list[Step] = []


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
        found.append(replace(linked, asked=told.asked, approvals=approvals))
    return found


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


def _last_changes(ledger: Ledger, path: str, lines: list[bytes], numbers: range) -> list[Line]:
    origins = {number: Line(os.fsencode(path), lines, number - 1) for number in numbers}
    if ledger.location.git_dir and numbers:
        git = open_git(ledger.location, {"GIT_NO_REPLACE_OBJECTS": "1"})
        blamed = git_blame.blame_lines(git, path, numbers[0], numbers[-1])
        commits = {commit.id: commit for commit in read_commits(git, [each.commit for each in blamed.values()])}
        lines_at = cache(lambda name: git.run("cat-file", "blob", name).stdout.split(b"\n"))
        for number, each in blamed.items():
            then = lines_at(f"{each.commit}:{os.fsdecode(each.path)}")
            origins[number] = Line(each.path, then, each.offset, commits[each.commit])
    return list(origins.values())


def _sources(ledger: Ledger, lines: Sequence[Line]) -> Iterator[LineSource | None]:
    diffs, commits = RecordedDiffs(ledger), list(dict.fromkeys(line.commit for line in lines if line.commit))
    if not (commits and ledger.location.git_dir):
        yield from map(diffs.source, lines)
        return
    with scratch_view(ledger.location.git_dir) as git:
        committed = CommittedLines(ledger, git, commits, diffs)
        yield from [committed.source(line) if line.commit else diffs.source(line) for line in lines]


def _why_no_packet(ledger: Ledger, line: Line) -> str:
    if line.commit is None:
        return "It is not committed."
    change = f"It comes from commit {line.commit.id[:12]}, by {line.commit.author.rpartition(' <')[0]}."
    if not (named := claimed_by(line.commit)):
        return change
    if strangers := sorted(set(named) - ledger.read(lambda state: state.taken(named))):
        return f"{change} That commit names {strangers[0]}, which this ledger does not have."
    return f"{change} That commit names {named[0]}, whose recorded work does not have this line."
