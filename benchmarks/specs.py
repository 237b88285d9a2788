"""What 1,000 unchanged spec documents and 10,000 linked tests add to a command, against the same project with none."""

import random
import subprocess
import sys
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, Row, run_once, typical
from charter.events.blobs import drop_text_caches

DOCUMENTS = 1000
TESTS_PER_DOCUMENT = 10
RUNS = 7
STATUS_SECONDS, TRACE_SECONDS = 0.3, 1
WORDS = ["the", "service", "shall", "reject", "token", "user", "request", "within", "store", "every", "when", "audit"]


def document(number: int) -> str:
    """About 7 KB with front matter and 25 headings, the shape of an OpenSpec capability."""
    draw = random.Random(number)

    def sentence() -> str:
        return " ".join(draw.choices(WORDS, k=18)) + "."

    lines = ["---", f"title: Capability {number}", "status: active", "created: 2026-01-02", "---", f"# Area {number}"]
    for requirement in range(8):
        lines += ["", f"## Requirement {requirement}", "", sentence(), sentence()]
        for scenario in range(2):
            lines += ["", f"### Scenario {requirement}.{scenario}", "", *(f"- {sentence()}" for _ in range(3))]
    return "\n".join(lines) + "\n"


def linked_tests(number: int) -> str:
    links = (f"area-{number}#scenario-{test // 2}{test % 2}" for test in range(TESTS_PER_DOCUMENT))
    return "import os\n" + "".join(
        f"\n\n# spec: {ref}\ndef test_{n}():\n    assert os\n" for n, ref in enumerate(links)
    )


def project(folder: Path, documents: int) -> Path:
    """Its spec is accepted, and a real run of its tests is recorded."""
    (folder / "tests").mkdir(parents=True)
    for number in range(documents):
        (folder / f"spec/area-{number}").mkdir(parents=True)
        (folder / f"spec/area-{number}/spec.md").write_text(document(number))
        (folder / f"tests/test_{number}.py").write_text(linked_tests(number))
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q --assert=plain"
    (folder / "charter.toml").write_text(f'[[checks]]\ncommand = "{command}"\n')
    commit = "git -c user.name=Dev -c user.email=dev@example.com commit -qm Start"
    subprocess.run(f"git init -q && git add -A && {commit}", shell=True, cwd=folder, check=True)
    with charter.init(folder) as ledger:
        assert len(charter.spec_accept(ledger).parts) == documents
        charter.spec_run(folder)
        parts = [part for each in charter.spec_trace(ledger).documents for part in each.sections]
    ran = {test for part in parts for test in part.tests if test not in part.tests_not_run}
    assert len(ran) == documents * TESTS_PER_DOCUMENT
    return folder


def measure(scratch: Path) -> list[Row]:
    empty, quarter, full = (project(scratch / f"spec-{size}", size) for size in (0, DOCUMENTS // 4, DOCUMENTS))

    def added_seconds(project: Path, *command: str) -> float:
        costs = [[run_once([CHARTER, *command], folder) for folder in (empty, project)] for _ in range(RUNS)]
        without, with_spec = map(typical, zip(*costs, strict=True))
        return with_spec.seconds - without.seconds

    status = added_seconds(full, "spec", "status")
    small, trace = (added_seconds(folder, "spec", "trace", "--check") for folder in (quarter, full))
    with charter.open(full) as ledger:
        drop_text_caches(ledger.location.directory / "cache")
    cold = run_once([CHARTER, "spec", "trace"], full).seconds
    over, tests = f"over {DOCUMENTS:,} unchanged documents", f"and {DOCUMENTS * TESTS_PER_DOCUMENT:,} linked tests"
    return [
        Row(f"`spec status` {over}", f"adds {status:.2f} s", f"under {STATUS_SECONDS} s", status < STATUS_SECONDS),
        Row(f"`spec trace` {over} {tests}", f"adds {trace:.2f} s", f"under {TRACE_SECONDS} s", trace < TRACE_SECONDS),
        Row("The same, against a quarter of each", f"{trace / small:.1f} times", "under 5 times", trace < 5 * small),
        Row("`spec trace` that parses them all, as the first one does", f"{cold:.1f} s"),
    ]


PARTS = {"all": measure}
