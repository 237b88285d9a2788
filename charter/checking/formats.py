"""A verdict in words: for a terminal, for a pull request's summary, and as GitHub's annotations."""

import shlex
from itertools import groupby

from charter.checking.outcome import Checked, Found
from charter.rules.names import backticks_for, clipped, fenced, some_names, without_controls

MAX_SHOWN = 10  # findings, so that the text fits a screen
_TRUST = {"given_test": "proven", "own_test": "tested", "none": "untested"}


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
        word += f", {_TRUST[checked.proof]}" if checked.verified else ", but not verified"
    return f"{word}  {count:,} {'file' if count == 1 else 'files'} changed since {base}"


def _facts(checked: Checked) -> list[str]:
    lines = []
    for each in checked.checks:
        tests = f"{each.test_count:,} {'test' if each.test_count == 1 else 'tests'}, " if each.test_count else ""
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
