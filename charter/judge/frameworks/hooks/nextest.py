"""`cargo nextest run`: asks for its JUnit report. The tests have the ids that `cargo test` gives them."""

import json
import os
import re
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from . import cargo, process  # noqa: TID252
from .record import FOLDER_VARIABLE, Recorder  # noqa: TID252

SKIPPED = re.compile(r"^ +SKIP \[ *\] (?:\(\S*\) )?(\S+) +(\S+)$", re.MULTILINE)  # the report leaves these out
SUMMARY = re.compile(r"^ +Summary \[.*?\] +\d+(/\d+)? tests? run", re.MULTILINE)


def main(arguments: list[str]) -> None:
    if cargo.subcommand(arguments) != "nextest":  # the word was a test's name, say
        cargo.main(arguments)
        return
    scratch = os.environ.get(FOLDER_VARIABLE)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, filters = arguments[:split], arguments[split + 1 :]
    runs_tests = {"run", "r"} & set(own) and not {"--no-run", "--help", "-h"} & set(own)
    recorder = Recorder.start("cargo") if runs_tests else None
    if recorder is None:
        process.become(["cargo", *arguments])

    profile = _option(own, "--profile", "-P") or os.environ.get("NEXTEST_PROFILE", "default")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "nextest.toml").write_text(
        f"[profile.{json.dumps(profile)}]\nfail-fast = false\njunit.store-success-output = true\n"
        f"junit.path = {json.dumps(str(folder / 'junit.xml'), ensure_ascii=False)}\n"
    )
    os.environ["NEXTEST_STATUS_LEVEL"] = "skip"
    filters = filters or sorted({test["selector"] for test in recorder.wanted})
    command = ["cargo", *own, f"--tool-config-file=charter:{folder / 'nextest.toml'}", "--", *filters]
    lines: list[str] = []

    def show(line: str) -> str:
        lines.append(line)
        return line

    began = time.time()
    status = process.run(command, show, merged=os.path.sameopenfile(1, 2))
    output = cargo.COLOUR.sub("", "".join(lines))
    if summaries := SUMMARY.findall(output):
        metadata = _metadata(own)
        report = _own_report(own, profile, metadata) or folder / "junit.xml"
        with suppress(OSError, ElementTree.ParseError):
            if report.stat().st_mtime >= began - 1:
                skipped = [] if recorder.wanted else SKIPPED.findall(output)
                cases = list(ElementTree.parse(report).iter("testcase"))
                for record in _records(cases, skipped, _sources(metadata), is_cancelled=any(summaries)):
                    recorder.write(**record)
    else:
        for record in cargo.read_output(lines, Path.cwd()):  # it did not build
            recorder.write(**record)
    process.exit_as(status)


def _records(
    cases: list[ElementTree.Element], skipped: list[tuple[str, str]], sources: dict[str, Path], is_cancelled: bool
) -> Iterator[cargo.Record]:
    def record(binary: str, name: str, status: str, **fields: Any) -> cargo.Record:
        naming = cargo.naming(name, sources.get(binary, Path(binary)))
        return {"type": "test", "status": status, **naming, "process": f"{binary} {name}", **fields}

    unreported = set(skipped)
    has_failure = left_early = False
    for case in cases:
        key = case.get("classname", ""), case.get("name", "")
        unreported.discard(key)
        if problems := [*case.iterfind("failure"), *case.iterfind("error")]:
            has_failure = True
            message = cargo.BACKTRACE.sub("", problems[0].text or problems[0].get("message", ""))
            yield record(*key, "failed", message=message[:2000])
        elif case.find("skipped") is not None:
            yield record(*key, "skipped")
        elif "running 1 test" in (printed := case.findtext("system-out", "")) and "test result: " not in printed:
            left_early = True  # nextest passes a test whose process exits with 0 half way
        else:
            yield record(*key, "passed", flaky=any(child.tag.startswith("flaky") for child in case))
    for binary, name in sorted(unreported):
        yield record(binary, name, "skipped")
    if not left_early and (has_failure or not is_cancelled):
        yield {"type": "end", "stopped_early": is_cancelled}


def _option(arguments: list[str], *flags: str) -> str | None:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return next((value for flag, value in pairwise(words) if flag in flags), None)


def _metadata(arguments: list[str]) -> dict[str, Any]:
    manifest = _option(arguments, "--manifest-path")
    command = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1"]
    done = subprocess.run([*command, *(["--manifest-path", manifest] if manifest else [])], capture_output=True)
    return dict(json.loads(done.stdout)) if done.returncode == 0 else {}


def _own_report(arguments: list[str], profile: str, metadata: dict[str, Any]) -> Path | None:
    """The project's settings come before a tool's, so a report that it asks for is the only one."""
    root = Path(metadata.get("workspace_root", "."))
    try:
        settings = tomllib.loads(Path(_option(arguments, "--config-file") or root / ".config/nextest.toml").read_text())
        store = settings.get("store", {}).get("dir", "target/nextest")
        return Path(root, store, profile, settings["profile"][profile]["junit"]["path"])
    except (OSError, KeyError, ValueError):
        return None


def _sources(metadata: dict[str, Any]) -> dict[str, Path]:
    """The first source file of each test binary, by nextest's id for that binary."""
    sources = {}
    for package in metadata.get("packages", []):
        for target in package["targets"]:
            kind, name = target["kind"][0], target["name"]
            if kind in ("bin", "bench", "example", "custom-build"):
                binary = f"{package['name']}::{kind}/{name}"
            else:
                binary = f"{package['name']}::{name}" if kind == "test" else package["name"]
            sources[binary] = Path(target["src_path"])
    return sources
