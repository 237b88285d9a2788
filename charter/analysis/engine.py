"""An empty DuckDB in memory that stays offline and out of the working directory.

This package imports duckdb inside functions, since that takes longer than a whole `charter add`.
"""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from charter.analysis.definitions import fields_macro

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def start(**settings: str) -> "DuckDBPyConnection":
    """`settings` are DuckDB's own, such as `memory_limit`."""
    import duckdb

    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_persistent_secrets": False,
        "scheduler_process_partial": True,  # or Ctrl-C waits for a whole task, which may be the whole query
        **settings,
    }
    if "temp_directory" not in config:
        config["temp_directory"] = _spill_folder()
    db = duckdb.connect(config=config)
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false; CREATE SCHEMA raw")
    db.execute(fields_macro())
    return db


def _spill_folder() -> str:
    """DuckDB makes it when it runs short of memory. With nowhere to write, as in a sandbox, it does without."""
    with suppress(OSError):
        return os.path.join(_scratch().name, os.urandom(8).hex())
    return ""


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="charter-sql-", ignore_cleanup_errors=True)


def literal(text: str | Path) -> str:
    """For the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[str | Path]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def pattern_for(path: Path) -> str:
    """DuckDB's readers take a path for a pattern, which may fit another ledger's file. This fits only the one."""
    return glob.escape(str(path))
