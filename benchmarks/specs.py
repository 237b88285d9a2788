"""What 1,000 unchanged spec documents add to a command, against the same project with none."""

import random
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, Row, run_once, typical

DOCUMENTS = 1000
RUNS = 11
TARGET_SECONDS = 0.3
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


def project(folder: Path, documents: int) -> Path:
    folder.mkdir(parents=True)
    for number in range(documents):
        (folder / f"spec/area-{number}").mkdir(parents=True)
        (folder / f"spec/area-{number}/spec.md").write_text(document(number))
    with charter.init(folder) as ledger:
        assert len(charter.spec_accept(ledger).parts) == documents
    return folder


def measure(scratch: Path) -> list[Row]:
    empty, full = project(scratch / "no-spec", 0), project(scratch / "spec-1000", DOCUMENTS)

    def added_seconds(*command: str) -> float:
        costs = [[run_once([CHARTER, *command], folder) for folder in (empty, full)] for _ in range(RUNS)]
        without, with_spec = map(typical, zip(*costs, strict=True))
        return with_spec.seconds - without.seconds

    status, trace = added_seconds("spec", "status"), added_seconds("spec", "trace", "--check")
    for cache in full.glob(".charter/cache/outlines-*"):
        cache.unlink()
    cold = run_once([CHARTER, "spec", "status"], full).seconds
    over = f"over {DOCUMENTS:,} unchanged documents"
    return [
        Row(f"`spec status` {over}", f"adds {status:.2f} s", f"under {TARGET_SECONDS} s", status < TARGET_SECONDS),
        Row(f"`spec trace --check` {over}", f"adds {trace:.2f} s"),
        Row(f"`spec status` that parses all {DOCUMENTS:,}, as the first one does", f"{cold:.1f} s"),
    ]


PARTS = {"all": measure}
