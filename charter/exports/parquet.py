"""The views as Parquet files, for Spark or a warehouse."""

from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from charter.analysis.connection import connect_for, outside_ledger
from charter.analysis.engine import VIEWS
from charter.analysis.queries import copy_to_parquet, replacing, with_cache_repair
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment


class ParquetExport(Struct):
    """`rows` has the size of each view's file, `NAME.parquet`. All of them show the ledger at `seq`."""

    folder: str
    seq: int
    rows: dict[str, int]


def export_parquet(ledger: Ledger, folder: Path | str, *, at: Moment | None = None) -> ParquetExport:
    """Write one file for each view. Earlier files are replaced only once all the new ones are written."""
    target, seq = outside_ledger(ledger, folder), ledger.position(at).seq
    target.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        paths = {name: stack.enter_context(replacing(ledger, target / f"{name}.parquet")) for name in VIEWS}

        def write() -> dict[str, int]:
            with connect_for(ledger, " ".join(VIEWS), at=seq, files=paths.values()) as db:
                return {name: copy_to_parquet(db, _portable(name), path) for name, path in paths.items()}

        return ParquetExport(str(target), seq, with_cache_repair(ledger, write))


def _portable(view: str) -> str:
    """Not every reader knows Parquet's JSON type."""
    return "SELECT * REPLACE (data::VARCHAR AS data) FROM events" if view == "events" else f"FROM {view} ORDER BY 1, 2"
