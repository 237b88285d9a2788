"""`charter sql` over a million events, beside a Python process that only starts DuckDB."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import charter
from benchmarks.figures import CHARTER, Cost, Row, run_once, typical
from benchmarks.history import big_ledger
from charter.analysis.cache import drop_cache

ROUNDS = 11
TARGET = 2
FLOOR = [sys.executable, "-c", "import duckdb; duckdb.sql('select 1').fetchall()"]
GROUP_BYS = {
    "events by type": "select type, count(*) from events group by all",
    "packets by status": "select status, count(*) from packets group by all",
    "requests' cost by model": "select model, sum(cost_usd) from requests group by all",
}


def measure(scratch: Path) -> list[Row]:
    with TemporaryDirectory(dir=scratch) as folder:
        path = shutil.copytree(big_ledger(scratch), Path(folder) / "copy", symlinks=True)
        with charter.open(path) as ledger:
            return _measure(ledger, path)


def _measure(ledger: charter.Ledger, path: Path) -> list[Row]:
    events = ledger.position().seq
    drop_cache(ledger)
    cold = run_once([CHARTER, "sql", GROUP_BYS["events by type"]], path)
    floors: list[Cost] = []
    costs: dict[str, list[Cost]] = {name: [] for name in GROUP_BYS}
    for _ in range(ROUNDS):  # in turn, so that a change in the machine's load falls on all alike
        floors.append(run_once(FLOOR, path))
        for name, query in GROUP_BYS.items():
            charter.add(ledger, "One new event")
            costs[name].append(run_once([CHARTER, "sql", query], path))
    floor = typical(floors).seconds
    rows = [Row("DuckDB floor: a Python process that runs `select 1`", _shown(typical(floors)))]
    for name, each in costs.items():
        ratio = typical(each).seconds / floor
        work = f"`sql`, {name}, over {events:,} events, warm, after one new event"
        rows.append(
            Row(work, f"{ratio:.2f}x the floor: {_shown(typical(each))}", f"at most {TARGET}x", ratio <= TARGET)
        )
    return [
        *rows,
        Row("`sql`, the first query, which fills the Parquet cache", _shown(cold)),
        Row("`stats`, all reports, warm", _shown(run_once([CHARTER, "stats"], path))),
        Row("`sql`, every event as CSV", _shown(run_once([CHARTER, "sql", "from events", "--format", "csv"], path))),
    ]


def _shown(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"
