"""`charter sql`, `stats` and the charts over a million events, beside a Python process that only starts DuckDB."""

import sys
import time
from pathlib import Path
from statistics import median

import charter
from benchmarks.figures import CHARTER, Cost, Row, run_once, typical
from benchmarks.history import big_ledger
from charter.web.reports import Charts, Period

ROUNDS = 7
STATS_TARGET = 5
COLD_TARGET = 1.5
FLOOR = [sys.executable, "-c", "import duckdb; duckdb.sql('select 1').fetchall()"]
GROUP_BYS = {
    "events by type": "select type, count(*) from events group by all",
    "packets by status": "select status, count(*) from packets group by all",
    "requests' cost by model": "select model, sum(cost_usd) from requests group by all",
}
# The two things that a first query cannot do without, each as a process in the project's folder.
CHAIN_CHECK = """from pathlib import Path; from charter.events.segments import Segments
for command in Segments(Path(".git/charter")).read(): pass"""
READ_JSON = """import duckdb
duckdb.sql("select type, count(*) from read_json('.git/charter/events/*.jsonl') group by all").fetchall()"""

# What `stats` cannot do without: one pass by attempt, one by packet, and each packet's moves in order.
THREE_PASSES = """
with attempts as (
    select arg_max(model, seq) model, arg_max(status, seq) status, sum(cost_usd) cost from raw.log group by request
), lasts as (
    select arg_max(phase, seq) phase from raw.log group by packet
), moves as (
    select epoch(ts) - lag(epoch(ts)) over (partition by packet order by seq) gap from raw.log where phase is not null
)
from (select count(model), count(status), sum(cost) from attempts),
    (select count(phase) from lasts), (select sum(gap) from moves)"""


def _first_query(scratch: Path) -> Row:
    path = big_ledger(scratch / "project")
    query = run_once([CHARTER, "sql", GROUP_BYS["events by type"]], path)
    chain, read = (run_once([sys.executable, "-c", code], path) for code in (CHAIN_CHECK, READ_JSON))
    ratio = query.seconds / (chain.seconds + read.seconds)
    return Row(
        "The first query, against one chain check plus one plain `read_json` pass",
        f"{ratio:.2f}x ({_shown(query)}, against {chain.seconds:.2f} s plus {read.seconds:.2f} s)",
        f"at most {COLD_TARGET}x",
        ratio <= COLD_TARGET,
    )


def _later_queries(scratch: Path) -> list[Row]:
    with charter.open(path := big_ledger(scratch / "project")) as ledger:
        charter.prepare_sql(ledger)
        return _warm(ledger, path)


def _warm(ledger: charter.Ledger, path: Path) -> list[Row]:
    events = ledger.position().seq
    commands = {f"`sql`, {name}": ["sql", query] for name, query in GROUP_BYS.items()}
    commands |= {"`stats`": ["stats"], "Its floor: three bare passes in `sql`": ["sql", THREE_PASSES]}
    floors: list[Cost] = []
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    charts = []
    for _ in range(ROUNDS):  # in turn, so that a change in the machine's load falls on all alike
        floors.append(run_once(FLOOR, path))
        for name, arguments in commands.items():
            charter.add(ledger, "One new event")
            costs[name].append(run_once([CHARTER, *arguments], path))
        start = time.perf_counter()
        Charts().answer(ledger, Period(days=14))
        charts.append(time.perf_counter() - start)
    floor = typical(floors).seconds

    def against_floor(work: str, seconds: float, shown: str, *, has_target: bool) -> Row:
        measured = f"{seconds / floor:.2f}x the floor: {shown}"
        if has_target:
            return Row(work, measured, f"at most {STATS_TARGET}x", seconds <= STATS_TARGET * floor)
        return Row(work, measured)

    rows = [Row("DuckDB floor: a Python process that runs `select 1`", _shown(typical(floors)))]
    for name, each in costs.items():
        work, cost = f"{name}, over {events:,} events, warm, after one new event", typical(each)
        rows.append(against_floor(work, cost.seconds, _shown(cost), has_target=name == "`stats`"))
    chart = median(charts)
    return [
        *rows,
        against_floor("The board's first charts, warm", chart, f"{chart:.2f} s", has_target=True),
        Row("`stats --json`, all reports, warm", _shown(run_once([CHARTER, "stats", "--json"], path))),
        Row("`sql`, every event as CSV", _shown(run_once([CHARTER, "sql", "from events", "--format", "csv"], path))),
    ]


def _shown(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


PARTS = {"first": _first_query, "later": _later_queries}
