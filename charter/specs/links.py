"""The tests that are linked to each part of the spec, and their newest results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct

from charter.events.errors import BadInput
from charter.events.ledger import BaseChecked
from charter.events.requests import CheckRun
from charter.events.specs import SpecRan
from charter.git.contents import MAX_READ_BYTES, TreeFiles
from charter.git.repository import Git, open_git
from charter.judge.frameworks.results import Results, decode_results
from charter.judge.linked import ResultIndex, files_that_may_link
from charter.ledger.moments import Moment
from charter.names import printable
from charter.projections.state import Selection, State
from charter.specs.cache import ParseCache
from charter.specs.documents import SpecProblem
from charter.specs.drift import Spec
from charter.specs.refs import Refs

MAX_RECORDS = 20  # how far back a check's last run is looked for, since not every check runs for every packet

TestStatus = Literal["passed", "failed", "not_run"]
_Test = tuple[tuple[str, ...], str | None]  # its scope and name, or no name for all tests of its file
_Written = list[tuple[str, int, Sequence[_Test]]]  # a file's links: each one's ref, line and tests


class LinkInCode(NamedTuple):
    path: str
    line: int
    ref: str
    tests: Sequence[_Test]


class Tested(Struct, kw_only=True):
    """The files that the tests' results are of. With `edited`, they are `commit` with uncommitted edits."""

    tree: str
    commit: str | None
    edited: bool
    at: str


class LinkedTests(Struct):
    """`statuses` has the tests of each section, by its document's id and its index."""

    statuses: dict[str, dict[int, dict[str, TestStatus]]] = {}
    problems: list[SpecProblem] = []
    tested: Tested | None = None


def recorded_tests(spec: Spec, refs: Refs, at: Moment | None = None) -> LinkedTests:
    """The checkout's links with the newest recorded results. Results of work that it has yet to take bring theirs."""
    if not spec.documents:
        return LinkedTests()
    cache = _cache(spec)
    own = [] if at is not None else _links(cache, _files_of_checkout(spec))
    records = spec.ledger.read(_newest_records, at) if spec.ledger_if_any else []
    tested, links = None, own
    if records:
        git = open_git(spec.location)
        tested = _tested(git, records[0])
        is_taken = not spec.location.git_dir or tested.commit is None or git.is_ancestor(tested.commit, "HEAD")
        if (at is not None or not is_taken) and git.has_trees(tested.tree):
            files, paths = TreeFiles(git, tested.tree), files_that_may_link(git, tested.tree)
            files.load(paths)
            links = _links(cache, ((path, files.read(path) or b"") for path in paths))
            links += [link for link in own if link.path not in files.entries]
    if at is None:
        cache.save()
    found = with_results(refs, links, _results(spec, records) if links else [])
    if links is not own:
        taken = {(link.path, link.line, link.ref) for link in own}
        found.problems = with_results(refs, [link for link in links if link[:3] in taken], []).problems
    found.tested = tested if links else None
    return found


def links_in_checkout(spec: Spec) -> list[LinkInCode]:
    return _links(_cache(spec), _files_of_checkout(spec))


def with_results(refs: Refs, links: Iterable[LinkInCode], runs: Iterable[Results]) -> LinkedTests:
    found, index = LinkedTests(), ResultIndex(runs)
    for link in links:
        try:
            document, sections = refs.linked(link.ref)
        except BadInput as error:
            place = f"{printable(link.path)}:{link.line}"
            found.problems.append(SpecProblem(place, "broken_link", f"{error.message} {error.hint}".strip()))
            continue
        statuses = dict(_statuses(index, link))
        by_section = found.statuses.setdefault(document.id, defaultdict(dict))
        for section in sections:
            by_section[section] |= statuses
    return found


def _statuses(index: ResultIndex, link: LinkInCode) -> Iterator[tuple[str, TestStatus]]:
    for scope, name in link.tests:
        if results := index.of(link.path, scope, name):
            for result in results:
                yield result.id, result.status if result.status in ("passed", "failed") else "not_run"
        else:
            spelled = "::".join(filter(None, [printable(link.path), *scope, name]))
            yield spelled, "failed" if index.did_not_load(link.path) else "not_run"


def _cache(spec: Spec) -> ParseCache[_Written]:
    return ParseCache(spec.ledger_if_any, "links", dict[str, _Written])


def _files_of_checkout(spec: Spec) -> Iterator[tuple[str, bytes]]:
    git_dir = spec.location.git_dir
    flags = ("--untracked",) if git_dir else ("--no-index", "--exclude-standard")
    for path in files_that_may_link(Git(git_dir or spec.root, spec.root), *flags):
        with suppress(OSError), open(f"{spec.root}/{path}", "rb") as file:
            yield path, file.read(MAX_READ_BYTES)


def _links(cache: ParseCache[_Written], files: Iterable[tuple[str, bytes]]) -> list[LinkInCode]:
    return [
        LinkInCode(path, line, ref, tests)
        for path, content in files
        for key in [sha256(ascii(path).encode() + content).hexdigest()]
        for ref, line, tests in cache.get(key, partial(_parsed, path, content))
    ]


def _parsed(path: str, content: bytes) -> _Written:
    """A comment that covers no test, as in source, is only a comment."""
    from charter.judge.files.links import links_in

    return [(link.ref, link.line, link.tests or [((), None)]) for link in links_in(path, content) if link.tests != ()]


class _Record(NamedTuple):
    """Runs of checks on one tree."""

    seq: int
    at: str
    tree: str
    commit: str | None
    runs: Sequence[CheckRun]
    is_complete: bool = False  # every check ran, so no earlier record adds to it


def _newest_records(state: State) -> list[_Record]:
    """Newest first: from `spec trace --run`, from the base of a run, and from finished packets."""
    places = [place for kind in ("spec.ran", "run.base_checked") for place in state.other_places(kind)[-MAX_RECORDS:]]
    records = []
    for event in state.segments.events_at(sorted(places)):
        if isinstance(event, SpecRan):
            records.append(_Record(event.seq, event.ts, event.tree, event.commit, event.checks, is_complete=True))
        elif isinstance(event, BaseChecked):
            records.append(_Record(event.seq, event.ts, event.tree, None, [event.check]))
    for packet in state.packets(Selection(phases=("DONE",)), "updated", MAX_RECORDS):
        if packet.verdict_request and (recorded := (request := state.request(packet.verdict_request)).recorded):
            tree = request.checked_tree or recorded.tree
            commit = packet.commit if tree == recorded.tree else None
            seq = request.closed.seq if request.closed else recorded.seq
            records.append(_Record(seq, recorded.ts, tree, commit, request.checks))
    return sorted((each for each in records if any(run.tests_blob for run in each.runs)), reverse=True)


def _results(spec: Spec, records: Sequence[_Record]) -> Iterator[Results]:
    """Of each check, its last run."""
    seen = set()
    for record in records:
        for run in reversed(record.runs):
            if (run.command, run.cwd) not in seen:
                seen.add((run.command, run.cwd))
                if run.tests_blob and (results := decode_results(run.tests_blob, spec.stored.content)):
                    yield results
        if record.is_complete:
            return


def _tested(git: Git, record: _Record) -> Tested:
    commit = record.commit
    if commit is None:
        log = git.run("log", "--branches", "-n", "200", "--no-show-signature", "--format=%T %H", ok=None).stdout
        commit = next((line.split()[1] for line in log.decode().splitlines() if line.startswith(record.tree)), None)
    tree = git.resolve(commit, "tree") if commit else None
    return Tested(tree=record.tree, commit=commit if tree else None, edited=tree != record.tree, at=record.at)
