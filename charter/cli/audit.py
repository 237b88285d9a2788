"""`charter audit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Exit, Option

import charter
from charter import BadInput, ReleaseAudit
from charter.cli import output
from charter.cli.options import moment
from charter.cli.session import session
from charter.presentation import choose
from charter.presentation.audits import (
    AuditedCommit,
    Fact,
    counted,
    facts,
    headline,
    summary,
    terms,
    without_repeats,
    write_report,
)

FORMATS = ("table", "json", "csv", "html")
DIFFERENCE_LINES = 30
_SUFFIXES = {".json": "json", ".csv": "csv", ".html": "html", ".htm": "html", ".txt": "table"}


def audit(
    revisions: Annotated[
        str, Argument(metavar="A..B", help="The commits that B has and A lacks. For a period, a branch.")
    ],
    since: Annotated[
        str | None, Option(metavar="TIME", help="Audit what the branch gained from this moment on.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Audit what the branch gained before this moment.")
    ] = None,
    format_: Annotated[
        str | None,
        Option("--format", metavar="|".join(FORMATS), help="By default, what --output's name says, or a table."),
    ] = None,
    to: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the report there.")] = None,
    allowed_signers: Annotated[
        Path | None, Option(metavar="FILE", help="The keys that may sign notes. By default, the signers at A.")
    ] = None,
    allow_outside: Annotated[
        bool, Option("--allow-outside", help="Let hand-written commits pass, unless they break an approval rule.")
    ] = False,
    write_notes: Annotated[
        bool, Option("--write-notes", help="Store a signed statement for each commit in refs/notes/charter.")
    ] = False,
    sign_with: Annotated[
        Path | None, Option(metavar="SSH_KEY", help="The key for notes. By default, [checkpoints] key in charter.toml.")
    ] = None,
) -> None:
    """Say of each commit whether it is checked work that the right people approved. Exit 1 if one is not.

    A commit is exact, equivalent (as after a rebase or a squash), altered or outside. The ledger is verified
    first. A clone with no ledger is audited from its notes.
    """
    file = None if to == Path("-") else to
    format_ = _format(format_, file)
    found = charter.audit_release(
        Path.cwd(),
        revisions,
        since=moment(since),
        until=moment(until),
        allowed_signers=allowed_signers,
        allow_outside=allow_outside,
        write_notes=write_notes,
        sign_with=sign_with,
    )
    if file:
        write_report(file, _text(found, format_))
    if session.json or (format_ == "json" and not file):
        output.emit(found)
    elif file:
        output.say(f"{_verdict(found)}\nWrote the report to {output.clean(str(file))}")
    elif format_ == "table":
        output.say("\n".join(_table(found)))
    else:
        output.verbatim(_text(found, format_))
    if found.notes_written and not session.json:
        output.note(f"Wrote {counted(found.notes_written, 'note')}. `git push origin refs/notes/charter` shares them.")
    if not found.ok:
        raise Exit(1)


def print_approved_commit(commit: AuditedCommit) -> None:
    """For `approve --commit`."""
    if session.json:
        return output.emit(commit)
    outcome = "The approval is recorded" + (", but the commit still fails an audit." if commit.problems else ".")
    return output.say("\n".join([outcome, "", *_commit_lines(commit)]))


def _format(given: str | None, file: Path | None) -> str:
    if given:
        chosen: str = choose(given, FORMATS, "--format")
        if session.json and not file and chosen != "json":
            raise BadInput(f"--json and --format {chosen} cannot both be printed.", "Add --output FILE.")
        return chosen
    if file and file.suffix.lower() not in _SUFFIXES:
        raise BadInput(f"The name {file.name} says no format.", f"Add --format {'|'.join(FORMATS)}.")
    return _SUFFIXES[file.suffix.lower()] if file else "table"


def _text(found: ReleaseAudit, format_: str) -> str:
    if format_ == "json":
        return msgspec.json.encode(found).decode() + "\n"
    if format_ == "table":
        return output.plain("\n".join(_table(found))) + "\n"
    return charter.audit_as_csv(found) if format_ == "csv" else charter.audit_as_html(found)


def _verdict(found: ReleaseAudit) -> str:
    word = output.paint("OK", "green") if found.ok else output.paint("FAILED", "red")
    return f"{word}  {output.one_line(headline(found))}"


def _table(found: ReleaseAudit) -> list[str]:
    """The commits with problems come last, next to the verdict."""
    lines = []
    if found.commits:
        headers = [name.upper() for name in summary(found.commits[0])]
        lines += output.table_lines(headers, map(_row, found.commits), flexible=[3, 4, 6, 7])
    for commit in sorted(found.commits, key=lambda each: bool(each.problems)):
        lines += ["", *_commit_lines(commit)]
    limits = [("Not proved", each) for each in found.not_proved]
    return [*lines, "", _verdict(found), "", *_labelled([*terms(found), *limits])]


def _row(commit: AuditedCommit) -> list[output.Cell]:
    short, status, *others = summary(commit).values()
    return [short, (status, "red" if commit.problems else "green"), *others]


def _commit_lines(commit: AuditedCommit) -> list[str]:
    lines = [*_labelled(facts(commit)), *(output.paint(output.one_line(each), "red") for each in commit.problems)]
    lines += [f"  {line}" for line in _difference(commit)]
    return [
        output.paint(f"{commit.commit[:12]}  {output.one_line(commit.subject)}", "bold"),
        *(f"  {e}" for e in lines),
    ]


def _labelled(pairs: Iterable[Fact]) -> list[str]:
    return [
        f"{output.paint(label.ljust(12), 'dim')}  {output.one_line(text)}" for label, text in without_repeats(pairs)
    ]


def _difference(commit: AuditedCommit) -> list[str]:
    lines = output.clean(commit.difference or "").splitlines()
    lines = [line for line in lines if not line.startswith(("index ", "--- a/", "+++ b/"))]
    more = [f"... and {counted(len(lines) - DIFFERENCE_LINES, 'more line')}. --format html shows more."]
    return lines[:DIFFERENCE_LINES] + (more if lines[DIFFERENCE_LINES:] else [])
