"""Every feature through each door, in a project of the usual size and in one that is ten times that in every way."""

import json
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

import charter
from benchmarks import specs
from benchmarks.board import serving
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, Stopwatch, run_once
from benchmarks.history import build

GROWTH = 10
NOISE_SECONDS = 0.02  # the growth of a call that stays quicker than this says nothing

# A project of the usual size.
PACKETS = 300
DEPENDENCIES = 30  # in a chain, all before one packet, and all after one that is cancelled
ATTEMPTS = 4  # at one packet
LANDED = 1  # packets that really ran and were taken, and as many again that are not yet
REVISIONS = 2
CHANGED_FILES = 30  # of 50 lines, by one packet
DOCUMENTS = 10  # with 25 sections and 10 linked tests
COMMITS = 50  # a person's, which each add a line to one file
FILES = 300
TASKS = 100  # to import

Calls = dict[str, Callable[[], object]]


class Project(NamedTuple):
    path: Path
    chain: str  # the middle of the chain
    last: str  # the packet that waits for all of it
    retried: str
    large: str  # the packet with the large diff
    revised: str
    line: int  # of lines.txt, which that packet wrote


def project(path: Path, scale: int) -> Project:
    build(path, PACKETS * scale)
    _commit_files(path, scale)
    with charter.open(path) as ledger:
        links = [
            {"id": f"c{n}", "instruction": "A link", "after": [f"c{n - 1}"][:n]} for n in range(DEPENDENCIES * scale)
        ]
        chain = charter.add_many(ledger, links)
        last, cancelled = charter.add(ledger, "The last", after=chain), charter.add(ledger, "Not wanted")
        charter.add_many(ledger, [{"instruction": "Stuck", "after": [cancelled]}] * len(chain))
        charter.cancel(ledger, cancelled)

        retried = charter.add(ledger, "Hard")
        for _ in range(ATTEMPTS * scale):
            charter.release(ledger, charter.claim(ledger, retried).packet)

        taken = _run(ledger, LANDED * scale, "echo $CHARTER_PACKET_ID >> lines.txt")
        charter.land(ledger, taken, yes=True)
        _run(ledger, LANDED * scale, "echo $CHARTER_PACKET_ID >> more.txt")
        files = f"for n in $(seq {CHANGED_FILES * scale}); do seq $n $((n + 49)) > new/$n.txt; done"
        [large] = _run(ledger, 1, f"echo The end >> more.txt; mkdir new; {files}")
        for number in range(REVISIONS * scale):
            charter.revise(ledger, taken[0], note=f"Change {number}")
        charter.spec_sync(ledger)
    for document in path.glob("spec/*0/spec.md"):
        document.write_text(document.read_text().replace("shall", "must"))
    tasks = ({"id": f"t-{n}", "title": f"Task {n}", "status": "open"} for n in range(TASKS * scale))
    (path.parent / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    return Project(path, chain[len(chain) // 2], last, retried, large, taken[0], COMMITS * scale + 1)


def _run(ledger: charter.Ledger, packets: int, agent: str) -> list[str]:
    ids = charter.add_many(ledger, [{"instruction": "Add some lines"}] * packets)
    summary = charter.run(ledger, ids, agent_command=agent)
    assert summary.ok, summary
    return ids


def _commit_files(path: Path, scale: int) -> None:
    files = {f"src/part{n // 50}/file{n}.py": f"VALUE = {n}\n" for n in range(FILES * scale)}
    for number in range(DOCUMENTS * scale):
        files[f"spec/area-{number}/spec.md"] = specs.document(number)
        files[f"tests/test_{number}.py"] = specs.linked_tests(number)
    files |= {"charter.toml": '[[checks]]\ntype = "lint"\ncommand = "true"\n', "Makefile": "test:\n\ttrue\n"}
    stream = []
    for number in range(COMMITS * scale):
        files["lines.txt"] = "".join(f"line {n}\n" for n in range(number + 1))
        stream.append(f"commit refs/heads/main\ncommitter Dev <dev@example.com> {10**9 + number} +0000\ndata 5\nEdit\n")
        stream += (f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
        stream.append("" if number else "reset refs/tags/start\nfrom refs/heads/main\n")
        files = {}
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="".join(stream), text=True, check=True)
    for command in ("reset -q --hard", "config user.name Dev", "config user.email dev@example.com"):
        subprocess.run(["git", *command.split()], cwd=path, check=True)


@contextmanager
def python(it: Project) -> Iterator[Calls]:
    out, fresh = it.path.parent, count()
    with charter.open(it.path) as ledger:
        middle = ledger.position().seq // 2

        def call(function: Callable[..., object], *args: object, **options: object) -> Callable[[], object]:
            return partial(function, ledger, *args, **options)

        yield {
            "add": call(charter.add, "One more", after=[it.last], specs=["area-1"]),
            "edit": lambda: charter.edit(ledger, it.last, title=f"Title {next(fresh)}"),
            "claim and release": lambda: charter.release(ledger, charter.claim(ledger, it.retried).packet),
            "cancel and retry": lambda: charter.retry(ledger, charter.cancel(ledger, it.chain).id),
            "revise": call(charter.revise, it.revised, comments=["lines.txt:2:Why?"]),
            "queue": call(charter.queue),
            "next_packet": call(charter.next_packet),
            "work": call(charter.work, all=True),
            "work, in the past": call(charter.work, at=middle),
            "concerns": call(charter.concerns),
            "show, many dependencies": call(charter.show, it.last),
            "show, many attempts": call(charter.show, it.retried),
            "requests": call(charter.requests),
            "diff": call(charter.diff, it.large, files=["new/1.txt"]),
            "plan": call(charter.plan, [it.retried]),
            "digest": lambda: charter.render_digest(charter.digest(ledger), "html"),
            "land's plan": call(charter.land, [it.large], dry_run=True),
            "spec_status": call(charter.spec_status, diff=True),
            "spec_trace": call(charter.spec_trace),
            "spec_plan": call(charter.spec_plan, dry_run=True),
            "spec_restore": call(charter.spec_restore, dry_run=True),
            "read_spec": call(charter.read_spec, "area-1#requirement-1"),
            "list_events": call(charter.list_events),
            "story": call(charter.story, it.retried),
            "replay": call(charter.replay),
            "verify": call(charter.verify),
            "receipt": lambda: charter.receipt(ledger, it.large, out / f"{next(fresh)}.receipt"),
            "blame_lines": call(charter.blame_lines, "lines.txt"),
            "audit_release": call(charter.audit_release, "start..charter/landed"),
            "stats": call(charter.stats),
            "import_tasks": lambda: charter.import_tasks(ledger, out / "tasks.jsonl", dry_run=True),
            "export_board": lambda: charter.export_board(ledger, out / f"board-{next(fresh)}"),
            "export_ledger": lambda: charter.export_ledger(ledger, out / f"backup-{next(fresh)}"),
            "export_parquet": lambda: charter.export_parquet(ledger, out / f"parquet-{next(fresh)}"),
            "gc": call(charter.gc),
            "doctor": call(charter.doctor),
        }


COMMANDS = """
add More --after {last} --spec area-1; edit {last} --priority P0; claim {retried}; claim {retried} --release
cancel {chain}; retry {chain}; revise {revised} --comment lines.txt:2:Why; agent {retried}
approve {revised}; queue; queue --json
work; work --all --json; work --format html; show {last}; show {retried}; show {revised}
show {large} --diff; requests --packet {retried}; land {large} --dry-run; check --json
spec status --diff; spec trace --all; spec plan --dry-run; spec plan
events; replay {retried}; verify; receipt {large} --output ../large.receipt; blame lines.txt:{line}; recheck {large}
audit start..charter/landed --allow-outside; stats; sql 'select count(*) from packets'
import ../tasks.jsonl; export ../board; export ../backup --format ledger; gc; doctor; init --detect
"""
COMPLETIONS = ("show wp-", "add --spec area-1#", "spec t")


@contextmanager
def command_line(it: Project) -> Iterator[Calls]:
    def call(line: str, **env: str) -> Callable[[], object]:
        return partial(run_once, [CHARTER, *shlex.split(line.format(**it._asdict()))], it.path, env)

    calls = {line.strip(): call(line) for line in COMMANDS.strip().replace("\n", ";").split(";")}
    yield calls | {f"{line}<Tab>": call(line, _CHARTER_COMPLETE="1") for line in COMPLETIONS}


@contextmanager
def mcp(it: Project) -> Iterator[Calls]:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command=CHARTER, args=["mcp"], cwd=it.path, env=ENVIRONMENT)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:

        def call(tool: str, **arguments: object) -> None:
            result = portal.call(client.call_tool, tool, arguments)
            assert not result.is_error, result.content

        def claim_and_report() -> None:
            call("claim")
            call("report", status="blocked", message="Which one?")

        yield {
            "queue": partial(call, "queue", limit=100),
            "show, many dependencies": partial(call, "show", id=it.last),
            "show, many attempts": partial(call, "show", id=it.retried),
            "read_spec, the list": partial(call, "read_spec"),
            "read_spec": partial(call, "read_spec", ref="area-1"),
            "sql": partial(call, "sql", query="select phase, count(*) from packets group by all"),
            "add": partial(call, "add", instruction="One more", after=[it.last]),
            "claim and report": claim_and_report,
        }


VIEWS = """
status review board board?search=link board?status=queued&page=2 board?at=500 finished moments graph graph?focus={last}
packet?id={last} packet?id={retried} packet?id={revised} packet?id={large}&tab=diff specs specs?spec=area-1 schema
charts charts?at=0s
"""


@contextmanager
def board(it: Project) -> Iterator[Calls]:
    with serving(it.path) as url:

        def ask(view: str, body: Any = None) -> None:
            name, _, query = view.format(**it._asdict()).partition("?")
            with urlopen(f"{url.replace('/?', f'/api/{name}?')}&{query}", body and json.dumps(body).encode()) as answer:
                answer.read()

        yield {view: partial(ask, view) for view in VIEWS.split()} | {
            "sql": partial(ask, "sql", {"query": "select * from packets"}),
            "plan_landing": partial(ask, "plan_landing", {"ids": [it.large], "into": "main"}),
        }


# Each door's calls, and how often each is made. Some commands cannot be repeated, and they find the caches warm.
DOORS = {"Python": (python, 2), "The board": (board, 3), "MCP": (mcp, 3), "The command line": (command_line, 1)}


def seconds_of(door: str, it: Project) -> dict[str, float]:
    """The quickest time of each call."""
    opened, rounds = DOORS[door]

    def once(call: Callable[[], object]) -> float:
        with Stopwatch() as watch:
            call()
        return watch.seconds

    with opened(it) as calls:
        return {name: min(once(call) for _ in range(rounds)) for name, call in calls.items()}


def measure(scratch: Path) -> list[Row]:
    usual, large = (project(scratch / str(scale) / "project", scale) for scale in (1, GROWTH))
    return [_row(door, seconds_of(door, usual), seconds_of(door, large)) for door in DOORS]


def _row(door: str, usual: dict[str, float], large: dict[str, float]) -> Row:
    slowest = max(large, key=large.__getitem__)
    growth, worst = max((large[name] / usual[name], name) for name in large if large[name] > NOISE_SECONDS)
    measured = f"slowest `{slowest}`, {large[slowest]:.2f} s; worst growth `{worst}`, {growth:.1f}x"
    return Row(
        f"{door}: {len(large)} calls, with {GROWTH}x the input",
        measured,
        f"at most {1.5 * GROWTH:g}x",
        growth <= 1.5 * GROWTH,
    )


PARTS = {"all": measure}
