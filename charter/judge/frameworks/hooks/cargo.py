"""`cargo test`. Stable Rust reports tests only as text, so each list of them is checked against its own totals."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import process  # noqa: TID252
from .record import Recorder  # noqa: TID252

Record = dict[str, Any]

COLOUR = re.compile(r"\x1b(\[[0-9;]*m|\(B)")
BINARY = re.compile(r" +Running (?:unittests )?(\S.*\.rs) \((.+)\)$")
DOCTESTS = re.compile(r" +Doc-tests \S+$")
BEGIN = re.compile(r"^running (\d+) tests?$", re.MULTILINE)
TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
TEST = re.compile(r"test (\S+|\S[^\n]*? \(line \d+\))(?: - (?:should panic|compile fail|compile))? \.\.\. ")
VERDICT = re.compile(r"\A(ok|FAILED|ignored)|(ok|FAILED|ignored)(?:(?<=ignored), .*)?$", re.MULTILINE)
DOCTEST_NAME = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
BUILD_ERROR = re.compile(r"^error(?:\[E\d+\])?: .*(?:\n +--> .*)?", re.MULTILINE)
BACKTRACE = re.compile(r"^(?:note: run with `RUST_BACKTRACE|stack backtrace:).*", re.MULTILINE | re.DOTALL)
TAKES_A_VALUE = ("--color", "--config", "-Z", "-C")


def subcommand(arguments: list[str]) -> str:
    words = [word for before, word in zip(["", *arguments], arguments, strict=False) if before not in TAKES_A_VALUE]
    return next((word for word in words if not word.startswith(("-", "+"))), "")


def main(arguments: list[str]) -> None:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, for_tests = arguments[:split], arguments[split + 1 :]
    command = subcommand(own)
    runs_tests = command in ("test", "t") and not {"--no-run", "--list", "--help", "-h"} & set(arguments)
    has_own_format = any(word.startswith("--format") for word in for_tests)
    recorder = Recorder.start("cargo") if runs_tests and not has_own_format else None
    if recorder is None:
        process.become(["cargo", *arguments])

    own = [word for word in own if word not in ("-q", "--quiet")]  # a quiet run prints dots, not names
    for_tests = [word for word in for_tests if word not in ("-q", "--quiet")]
    own.append("--config=term.quiet=false")
    if "--no-fail-fast" not in own:
        own.append("--no-fail-fast")
    hides_json = not any(word.startswith("--message-format") for word in own)
    if hides_json:
        own.append("--message-format=json-render-diagnostics")  # it tells the source of each test binary
    if not for_tests:
        for_tests = sorted({test["selector"] for test in recorder.wanted})
    lines = []

    def show(line: str) -> str:
        lines.append(line)
        return "" if hides_json and line.startswith('{"reason":"') else line

    status = process.run(["cargo", *own, *(["--", *for_tests] if for_tests else [])], show, merged=True)
    records = read_output(lines, Path.cwd()) or [{"type": "end"}]
    for record in records:
        if record["type"] != "end" or status >= 0:
            recorder.write(**record)
    process.exit_as(status)


def read_output(lines: Iterable[str], cwd: Path) -> list[Record]:
    """The records of what cargo printed. There are none if it ran no test binary and failed to build none."""
    sources: dict[str, Path] = {}
    targets: list[tuple[Path | None, list[str]]] = []  # each binary's source, or None for doctests, and its output
    build: list[str] = []
    for coloured in lines:
        line = COLOUR.sub("", coloured).rstrip("\r\n")
        if artifact := _artifact(line):
            sources[Path(artifact["executable"]).name] = Path(artifact["target"]["src_path"])
        elif binary := BINARY.match(line):
            targets.append((sources.get(Path(binary[2]).name, cwd / binary[1]), []))
        elif verbose := next((sources[name] for name in sources if " Running `" in line and name in line), None):
            targets.append((verbose, []))
        elif DOCTESTS.match(line) or (not targets and sources and BEGIN.match(line)):
            targets.append((None, [line]))
        elif targets:
            targets[-1][1].append(line)
        elif build or line.startswith("error"):
            build.append(line)

    start = {"type": "start", "framework": "cargo"}
    if not targets:
        if not any(line.startswith("error: could not compile") for line in build):
            return []
        message = "\n".join(BUILD_ERROR.findall("\n".join(build)))
        return [start, {"type": "unloaded", "path": str(cwd), "message": message}, {"type": "end"}]

    folders = [cwd, *cwd.parents, *(folder for source in sources.values() for folder in source.parents)]
    records: list[Record] = [start]
    complete = True
    for source, output in targets:
        _, *parts = BEGIN.split("\n".join(output))
        for count, text in zip(parts[::2], parts[1::2], strict=True):
            statuses, is_whole = _statuses(text, int(count))
            complete = complete and is_whole
            for name in sorted(statuses, key=_order):
                test = _doctest(name, folders) or naming(name, source)
                message = _failure(name, text) if statuses[name] == "failed" else ""
                records.append({"type": "test", "status": statuses[name], "message": message, **test})
    last_output = "\n".join(targets[-1][1])
    stopped = "error: test failed" in last_output and not re.search(r"error: \d+ targets? failed", last_output)
    return [*records, {"type": "end", "stopped_early": stopped}] if complete else records


def _artifact(line: str) -> Record | None:
    if not line.startswith('{"reason":"compiler-artifact"'):
        return None
    try:
        artifact: Record = json.loads(line)
    except ValueError:
        return None
    return artifact if artifact.get("executable") and artifact["profile"]["test"] else None


def _statuses(text: str, count: int) -> tuple[dict[str, str], bool]:
    """The status of each test in one list, and whether the list is whole."""
    listing = re.split(r"^(?:failures|successes):$", text, maxsplit=1, flags=re.MULTILINE)[0]
    _, *parts = TEST.split(listing)
    words = {name: _verdict(after) for name, after in zip(parts[::2], parts[1::2], strict=True)}
    if len(words) > count:  # a test such as trybuild's prints a list of its own, of files
        words = {name: word for name, word in words.items() if "." not in name or DOCTEST_NAME.match(name)}
    totals = TOTALS.findall(text)
    if not totals:
        known = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
        return {name: known[word] for name, word in words.items() if word in known}, False
    # The closing list of failures is the one part that nothing else prints into.
    _, has_failures, closing = text.rpartition("\nfailures:\n")
    failed = {line.strip() for line in closing.splitlines()} if has_failures else set()
    statuses = {
        name: "failed" if name in failed or word == "FAILED" else "skipped" if word == "ignored" else "passed"
        for name, word in words.items()
    }
    found = tuple(str(list(statuses.values()).count(status)) for status in ("passed", "failed", "skipped"))
    if found == totals[-1] and len(statuses) == count:
        return statuses, True
    return {name: status for name, status in statuses.items() if status != "passed"}, False


def _verdict(after_name: str) -> str:
    """What a test prints can come between a name and its verdict."""
    found = VERDICT.search(after_name)
    return (found[1] or found[2]) if found else ""


def _order(name: str) -> tuple[int, str]:
    """Doctests of one item differ only in their lines, and are numbered in this order."""
    doctest = DOCTEST_NAME.match(name)
    return (int(doctest[3]) if doctest else 0, name)


def _failure(name: str, text: str) -> str:
    section = re.search(rf"^---- {re.escape(name)} stdout ----\n(.*?)\n(?:---- |failures:)", text, re.M | re.S)
    return BACKTRACE.sub("", section[1])[:2000] if section else ""


def _doctest(printed: str, folders: list[Path]) -> Record | None:
    doctest = DOCTEST_NAME.match(printed)
    if not doctest:
        return None
    file = next((folder / doctest[1] for folder in folders if (folder / doctest[1]).is_file()), Path(doctest[1]))
    return {
        "name": f"{doctest[2].rpartition('::')[2]} (doctest)".strip(),
        "file": str(file),
        "key": f"{doctest[2]} (doctest)".strip(),
    }


def naming(path: str, source: Path | None) -> Record:
    """Follow the test's modules from the binary's source to the file that holds it."""
    *modules, function = path.split("::")
    file = source
    folder = source and source.parent
    while folder and modules:
        folder = folder / modules[0]
        found = [each for each in (folder.with_suffix(".rs"), folder / "mod.rs") if each.is_file()]
        if not found:
            break
        file = found[0]
        del modules[0]
    name = "::".join([*(module for module in modules if module not in ("test", "tests")), function])
    return {
        "name": name,
        "file": str(file) if file and file.is_file() else None,
        "key": path,
        "scope": str(source or ""),
        "bare_name": re.sub(r"::case_\d.*", "", name),
        "selector": path,
        "process": str(source or ""),
    }
