"""A verdict as `charter check` gives it: one outcome and each finding at its place, as a value and in words."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import Literal

from msgspec import Struct

from charter.checking.span import Span
from charter.events.packets import Proof
from charter.events.work import CheckType
from charter.findings import (
    PROOF_WORDS,
    Doubt,
    Finding,
    Hold,
    NoProof,
    Note,
    Noticed,
    Objection,
    Place,
    ProofRequired,
    of_kind,
)
from charter.judge.answers import Ran
from charter.judge.change import Change
from charter.judge.frameworks.results import TestResult, by_id
from charter.judge.gates.results import CheckFailed, FailedUnseen
from charter.judge.gates.vanished_tests import TestsVanished
from charter.judge.judging import BreaksSetup, Verdict
from charter.judge.languages import language_of
from charter.judge.matching import is_named
from charter.names import backticks_for, clipped, counted, fenced, printable, some_names, without_controls

MAX_PLACES = 50  # for one finding
MAX_SHOWN = 10  # findings, so that the text fits a screen
MAX_MESSAGE_CHARS = 500
OUTPUT_LINES = 12

Level = Literal["fix", "hold", "note"]


class Found(Struct, kw_only=True):
    """One finding at one place. `level` is the outcome that it would give by itself, or `note`."""

    kind: str
    level: Level
    message: str
    file: str | None = None
    line: int | None = None


class CheckSummary(Struct, kw_only=True):
    type: CheckType
    command: str
    passed: bool
    test_count: int
    duration_ms: int


class Checked(Struct, kw_only=True):
    """`fix` is for the change's author to mend, and `hold` for a person to decide."""

    outcome: Literal["pass", "fix", "hold"]
    verified: bool
    proof: Proof
    proof_reason: str
    proving_tests: list[str]
    findings: list[Found]
    checks: list[CheckSummary]
    output: str  # the end of what a failing command printed, if no test's result explains it
    base: str  # the name of what it was compared with
    base_commit: str | None
    base_tree: str
    commit: str | None  # null for uncommitted work
    tree: str
    files: list[str]
    notes: list[str]  # how the base and the checks were chosen
    seq: int | None = None  # of its event, where there is a ledger


class FailsOnBaseToo(Objection, frozen=True):
    failure: CheckFailed

    def sentence(self) -> str:
        return f"{self.failure.sentence()}, and fails without the change too"


class NoChange(Doubt, frozen=True):
    base: str

    def sentence(self) -> str:
        return f"nothing has changed since {self.base}, so no check ran"


class AllowedChanges(Note, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return "`--may-change` let these tests change"

    def places(self) -> Sequence[Place]:
        return list(map(Place, self.paths))


class BorrowedFiles(Note, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"the checks borrowed ignored files, which a fresh clone lacks: {some_names(self.paths, 10)}"


class Accepted(Note, frozen=True):
    def sentence(self) -> str:
        return "it was checked with `--accept`, so nothing that a person must decide was asked"


def as_checked(span: Span, verdict: Verdict, notes: Sequence[str], mask: Callable[[str], str] = str) -> Checked:
    findings = [
        Found(
            kind=finding.kind,
            level=_level(finding),
            message=clipped(" ".join(without_controls(mask(message)).split()), MAX_MESSAGE_CHARS),
            file=place and printable(place.path),
            line=place and place.line,
        )
        for finding in verdict.findings
        if not isinstance(finding, Noticed | NoProof)
        for message, place in islice(_placed(finding, verdict.change), MAX_PLACES)
    ]
    findings.sort(key=lambda each: ("fix", "hold", "note").index(each.level))
    levels, proof = {each.level for each in findings}, verdict.proof
    lacks = [each.lack for each in of_kind(ProofRequired, verdict.findings)]
    return Checked(
        outcome="fix" if "fix" in levels else "hold" if "hold" in levels else "pass",
        verified=verdict.verified,
        proof=proof.proof if isinstance(proof, Noticed) else "none",
        proof_reason=[*lacks, proof][0].sentence(),
        proving_tests=list(map(mask, proof.tests)) if isinstance(proof, Noticed) else [],
        findings=findings,
        checks=[
            CheckSummary(
                type=ran.check.type,
                command=ran.check.command,
                passed=ran.passed,
                test_count=ran.run.test_count,
                duration_ms=ran.run.duration_ms,
            )
            for ran in verdict.runs
        ],
        output="\n".join(without_controls(next(_unexplained(verdict), "")).splitlines()[-OUTPUT_LINES:]),
        base=span.base_name,
        base_commit=span.base_commit,
        base_tree=span.base_tree,
        commit=span.commit,
        tree=span.tree,
        files=list(map(printable, verdict.change.paths)),
        notes=list(notes),
    )


def _level(finding: Finding) -> Level:
    return "fix" if isinstance(finding, Objection) else "hold" if isinstance(finding, Hold) else "note"


def _placed(finding: Finding, change: Change) -> Iterator[tuple[str, Place | None]]:
    failure = finding.failure if isinstance(finding, FailsOnBaseToo) else finding
    if isinstance(failure, CheckFailed):
        ran, before = failure.ran, by_id(failure.before.results if failure.before else None)
        for test in ran.tests_that("failed"):
            also = " without the change too" if test.id in before and before[test.id].status == "failed" else ""
            yield f"{test.name} fails{also}: {test.message}".rstrip(": "), _place_of(test, change)
        for each in ran.results.unloaded if ran.results else ():
            yield f"it does not load: {each.message}", Place(each.path) if each.path in change.new.entries else None
        if not ran.tests_that("failed"):
            yield from _at(list(_named_in_output(ran, change)) if failure is finding else [], finding.sentence())
    elif isinstance(finding, FailedUnseen):
        for test in finding.tests:
            yield f"{test.name} fails, though `{finding.command[:200]}` exits 0", _place_of(test, change)
    elif isinstance(finding, TestsVanished):
        for test in finding.tests:
            yield f"{test.name} ran before, and is now missing, skipped or expected to fail", _place_of(test, change)
    else:
        yield from _at(finding.places(), finding.sentence())


def _at(places: Sequence[Place], message: str) -> Sequence[tuple[str, Place | None]]:
    return [(message, place) for place in places] if places else [(message, None)]


def _place_of(test: TestResult, change: Change) -> Place | None:
    """No framework reports a test's line, so its file is read."""
    if test.file is None:
        return None
    language, source = language_of(test.file), change.new.read(test.file)
    parts = [part for part in language.tests(source) if is_named(test, part.name or "")] if language and source else []
    best = max(
        parts, key=lambda part: (sum(is_named(test, each) for each in part.scope), len(part.name or "")), default=None
    )
    return Place(test.file, best and best.line)


def _named_in_output(ran: Ran, change: Change) -> Iterator[Place]:
    """Linters and compilers write `path:line`, or `path(line,`. Only the change's own files count."""
    named = re.findall(r"(?<![\w./@+-])([\w./@+-]+)[:(](\d{1,9})\b", without_controls(ran.output))
    places = (Place(ran.folder + path.removeprefix("./"), int(line)) for path, line in named)
    yield from dict.fromkeys(place for place in places if place.path in change.paths)


def _unexplained(verdict: Verdict) -> Iterator[str]:
    yield from (each.output for each in of_kind(BreaksSetup, verdict.findings))
    failures = [each.failure for each in of_kind(FailsOnBaseToo, verdict.findings)]
    for each in (*of_kind(CheckFailed, verdict.findings), *failures):
        if not each.ran.tests_that("failed"):
            yield each.ran.output


def check_as_text(checked: Checked) -> str:
    """Its first word is the outcome. It may hold a file's control characters, so clean it for a terminal."""
    lines = [_headline(checked), *_facts(checked)]
    groups = _grouped(checked.findings)
    for message, found in groups[:MAX_SHOWN]:
        places = some_names([_where(each) for each in found if each.file])
        lines += (
            ["", f"{found[0].level}: {places}", f"  {clipped(message, 230)}"]
            if places
            else ["", f"{found[0].level}: {message}"]
        )
    if groups[MAX_SHOWN:]:
        lines += ["", f"... and {len(groups) - MAX_SHOWN} more. --json lists them."]
    if checked.output:
        lines += ["", *(f"  | {clipped(line, 200)}".rstrip() for line in checked.output.splitlines())]
    return "\n".join([*lines, *(f"\n{text}" for text in (*checked.notes, _next_step(checked)) if text)])


def check_as_markdown(checked: Checked) -> str:
    """Whatever the change or its tests wrote is set as code, so it cannot become a link, an image or a mention."""
    parts = [f"### Charter: {checked.outcome}", fenced("\n".join([_headline(checked), *_facts(checked)]), "text")]
    if checked.findings:
        parts.append(
            "\n".join(
                f"- **{each.level}** {_code(_where(each)) + ' ' if each.file else ''}{_code(each.message)}"
                for each in checked.findings
            )
        )
    parts += [fenced(text, "text") for text in (checked.output, *checked.notes, _next_step(checked)) if text]
    return without_controls("\n\n".join(parts))


def check_as_annotations(checked: Checked) -> str:
    """One workflow command of GitHub Actions for each finding."""

    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    lines = []
    for each in checked.findings:
        values = {"file": each.file, "line": each.line, "title": f"Charter: {each.kind.replace('_', ' ')}"}
        properties = ",".join(name + "=" + escaped(str(value), "%\r\n:,") for name, value in values.items() if value)
        command = "notice" if each.level == "note" else "error"
        lines.append(f"::{command} {properties}::" + escaped(each.message, "%\r\n"))
    return without_controls("\n".join(lines))


def _headline(checked: Checked) -> str:
    count, base = len(checked.files), checked.base + (f" ({checked.base_commit[:7]})" if checked.base_commit else "")
    word = checked.outcome.upper()
    if not count:
        return f"{word}  no change since {base}"
    if checked.outcome == "pass":
        word += f", {PROOF_WORDS[checked.proof]}" if checked.verified else ", but not verified"
    return f"{word}  {counted(count, 'file')} changed since {base}"


def _facts(checked: Checked) -> list[str]:
    lines = []
    for each in checked.checks:
        tests = f"{counted(each.test_count, 'test')}, " if each.test_count else ""
        command = clipped(" ".join(each.command.split()), 100)
        lines.append(f"  {'passed' if each.passed else 'failed'}  {command}  ({tests}{each.duration_ms / 1000:.1f}s)")
    if checked.verified:
        lines.append(f"  proof   {'none: ' if checked.proof == 'none' else ''}{checked.proof_reason}")
        lines += [f"          {clipped(' '.join(test.split()), 110)}" for test in checked.proving_tests[:3]]
    return lines


def _grouped(findings: list[Found]) -> list[tuple[str, list[Found]]]:
    shown = (each for each in findings if each.kind != "no_change")
    return [(message, list(found)) for message, found in groupby(shown, lambda each: each.message)]


def _next_step(checked: Checked) -> str:
    kinds = {each.kind for each in checked.findings if each.level == checked.outcome}
    if not checked.files:
        last = (checked.commit or "")[:7]
        return last and f"To check that commit itself: charter check {last} --base {last}~1"
    if kinds == {"fails_on_base_too"}:
        return "Next: the change did not cause this. Mend the base, or leave what fails there out of the check."
    if checked.outcome == "fix":
        return "Next: mend that, and check again."
    if kinds == {"proof_required"}:
        return "Next: add a test that fails without the change, or pass it as it is with --accept."
    if not kinds or "wrong_files" in kinds:
        return ""
    files = list(dict.fromkeys(each.file for each in checked.findings if each.level == "hold"))
    if kinds <= {"tests_vanished", "needs_its_changes", "unchecked_tests_changed"} and files[0] and not files[1:]:
        return f"Next: put the test back. If it is meant to change, add --may-change {shlex.quote(files[0])}"
    return "Next: undo that. If it is meant, a person passes it with --accept."


def _where(found: Found) -> str:
    return " ".join(f"{found.file}:{found.line}".split() if found.line else f"{found.file}".split())


def _code(text: str) -> str:
    ticks = backticks_for(text)
    return f"{ticks} {text} {ticks}"
