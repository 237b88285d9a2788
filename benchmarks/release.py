"""`charter audit` of a long release beside `git log --stat` of it, with the ledger and from notes alone.

The commits are real and the events are invented. Of each 20 commits, 13 are Charter's own, 4 are rebased, one is a
squash of three packets with no trailer, one is written by hand and one is a merge.
One packet in five has a signed approval.
"""

import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, Row, run_once, typical
from benchmarks.scratch import kept
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Event
from charter.ledger.core import Ledger
from charter.signing.signatures import signed_approval

COMMITS = 5000
FILES = 200
ROUNDS = 3
MAX_RATIO = 30
MAX_GROWTH = 2.4
TURN = ("exact",) * 13 + ("rebased",) * 4 + ("squashed", "outside", "merge")
AUDIT = [CHARTER, "audit", "v1..main", "--allow-outside"]


def measure(_: Path) -> list[Row]:
    half, whole = (_times(kept(f"release-{n}", partial(_build, commits=n))) for n in (COMMITS // 2, COMMITS))
    rows = []
    for source in ("the ledger", "notes"):
        ratio, growth = whole[source] / whole["git"], whole[source] / half[source]
        measured = f"{ratio:.1f}x ({whole[source]:.1f} s against {whole['git']:.2f} s)"
        work = f"`audit` of {COMMITS:,} commits from {source}"
        rows += [
            Row(f"{work}, against `git log --stat`", measured, f"under {MAX_RATIO}x", ratio < MAX_RATIO),
            Row(f"{work}, against half as many", f"{growth:.2f}x", f"under {MAX_GROWTH}x", growth < MAX_GROWTH),
        ]
    return rows


def _times(project: Path) -> dict[str, float]:
    """The audit must pass, so each commit was accounted for."""
    commands = {
        "git": (["git", "log", "--stat", "v1..main"], project / "repo"),
        "the ledger": (AUDIT, project / "repo"),
        "notes": (AUDIT, project / "clone"),
    }
    rounds = [{name: run_once(*command) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: typical([each[name] for each in rounds]).seconds for name in commands}


def _git(repo: Path, *args: str | Path, stdin: str = "") -> str:
    return subprocess.run(["git", "-C", repo, *args], input=stdin, text=True, check=True, capture_output=True).stdout


def _build(project: Path, commits: int) -> None:
    (repo := project / "repo").mkdir(parents=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := project / "key"], check=True)
    _git(repo, "init", "-q", "-b", "main")
    with charter.init(repo) as ledger:
        stream = Stream(f"ann {key.with_suffix('.pub').read_text()}")
        for number in range(commits):
            stream.add(TURN[number % len(TURN)])
        _git(repo, "fast-import", "--quiet", f"--export-marks={project / 'marks'}", stdin="".join(stream.text))
        ids = {int(mark[1:]): commit for mark, commit in map(str.split, (project / "marks").read_text().splitlines())}
        trees = _git(
            repo, "cat-file", "--batch-check=%(objectname)", stdin="".join(f"{c}^{{tree}}\n" for c in ids.values())
        )
        _record(ledger, stream.landings, ids, dict(zip(ids, trees.split(), strict=True)), key)
        audit = charter.audit_release(ledger, "v1..main", allow_outside=True, write_notes=True, sign_with=key)
    assert audit.counts["outside"] == commits // len(TURN), audit.counts
    _git(project, "clone", "-q", "--no-local", "--no-checkout", "--single-branch", repo, "clone")
    _git(project / "clone", "fetch", "-q", "origin", "refs/notes/charter:refs/notes/charter")


class Stream:
    """The input of `git fast-import`. Each change rewrites one line, and commits are known by their marks."""

    def __init__(self, signers: str) -> None:
        self.text: list[str] = []
        self.landings: list[tuple[int, int]] = []  # the commit that a packet's work began on, and its own
        self._marks, self._edits = count(1), count()
        self._files = {f"src/{n % 20}/file{n}.py": [f"value_{line} = 0\n" for line in range(80)] for n in range(FILES)}
        rules = {"charter.toml": '[[approvals]]\npaths = ["payments/**"]\n', "allowed_signers": signers}
        first = {**rules, **{path: "".join(lines) for path, lines in self._files.items()}}
        self._tip = self._before = self._commit("main", [], first)
        self.text.append(f"reset refs/tags/v1\nfrom :{self._tip}\n")

    def add(self, kind: str) -> None:
        tip = self._tip
        if kind == "exact":
            self._tip = self._land("main", tip, self._edit())
        elif kind == "outside":
            self._tip = self._commit("main", [tip], self._edit())
        elif kind == "merge":
            self._tip = self._commit("main", [self._before, tip], self._last_edit)
        else:
            edits, side = {}, self._before
            for _ in range(3 if kind == "squashed" else 1):
                side = self._land(f"side/{len(self.landings)}", side, edit := self._edit())
                edits |= edit
            self._tip = self._commit("main", [tip], edits)
        self._before = tip

    def _edit(self) -> dict[str, str]:
        number = next(self._edits)
        path = list(self._files)[number % FILES]
        self._files[path][number // FILES % 80] = f"changed_by_{number} = 1\n"
        self._last_edit = {path: "".join(self._files[path])}
        return self._last_edit

    def _land(self, branch: str, parent: int, files: dict[str, str]) -> int:
        self.landings.append((parent, mark := self._commit(branch, [parent], files)))
        return mark

    def _commit(self, branch: str, parents: list[int], files: dict[str, str]) -> int:
        mark = next(self._marks)
        self.text.append(
            f"commit refs/heads/{branch}\nmark :{mark}\ncommitter A <a@example.com> {10**9 + mark} +0000\n"
        )
        self.text.append("data 5\nWork\n")
        self.text += [f"{word} :{parent}\n" for word, parent in zip(("from", "merge"), parents, strict=False)]
        self.text += [f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()]
        return mark


def _record(
    ledger: Ledger, landings: list[tuple[int, int]], commits: dict[int, str], trees: dict[int, str], key: Path
) -> None:
    packets = charter.add_many(
        ledger, [{"instruction": f"Change {mark}", "test_command": "true"} for _, mark in landings]
    )
    blob = ledger.put("Invented text.\n")
    for number, (packet, (old, new)) in enumerate(zip(packets, landings, strict=True)):
        ids = {"packet": packet, "request": f"rq-{number:08x}"}
        events = list(_life(ids, blob, (commits[old], commits[new]), (trees[old], trees[new])))
        if number % 5 == 0:
            approved = p.PacketApproved(packet=packet, subject="work", base_tree=trees[old], tree=trees[new])
            events.append(signed_approval(ledger, approved, key))
        ledger.transact(lambda _, events=events: events, actor="charter")


def _life(ids: dict[str, str], blob: str, commits: tuple[str, str], trees: tuple[str, str]) -> Iterator[Event]:
    move, tree = partial(p.PhaseChanged, **ids, reason="invented"), trees[1]
    run = partial(r.CheckRun, type="test", command="true", origin="test_command", duration_ms=1, output_blob=blob)
    verdict = p.RecordedVerdict(status="done", verified=True, tree=tree, proof="own_test")
    yield r.RequestPlanned(**ids, attempt=1, agent="dev", prompt_blob=blob)
    yield from (move(phase=phase) for phase in ("ACCEPTED", "EXECUTING", "VERIFYING"))
    yield r.TreeRecorded(**ids, tree=tree, base_tree=trees[0], diff_blob=blob, files_changed=1)
    yield r.CheckRan(**ids, tree=tree, purpose="verdict", check=run(required=True, passed=True, exit_code=0))
    yield r.LandingStarted(**ids, target="main", old_commit=commits[0], commit=commits[1], verdict=verdict)
    yield r.LandingFinished(**ids, target="main", commit=commits[1])
    yield p.ResultRecorded(**ids, verdict=verdict)
    yield move(phase="DONE")


PARTS = {"all": measure}
