"""A query from someone who is not trusted with the machine, such as an agent over MCP.

It runs in a process of its own, because DuckDB's own limits leave out much: one function call can take any time and
any memory.
"""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from charter.analysis import cache
from charter.analysis.formats import json_row
from charter.analysis.queries import Column, Rows, run_query
from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.location import Location

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

POLL_SECONDS = 0.02
MAX_ERROR_CHARS = 4000
MAX_COLUMN_BYTES = 40_000


class BoundedResult(Struct):
    """Values are as in `charter sql --json`. `truncated` says that rows were left out."""

    columns: list[Column]
    rows: list[list[Any]]
    truncated: bool


class _Query(Struct):
    directory: str
    root: str
    query: bytes
    seq: int
    max_rows: int
    max_bytes: int
    seconds: float
    memory_mb: int
    text: bool


class _Answer(Struct):
    result: BoundedResult | None = None
    error: tuple[str, str, str] | None = None  # message, hint, code


def bounded_sql(
    ledger: Ledger,
    query: str,
    *,
    at: Moment | None = None,
    max_rows: int = 200,
    max_bytes: int = 100_000,
    seconds: float = 15,
    memory_mb: int = 1024,
    text: bool = False,
) -> BoundedResult:
    """Run one query with no access to files. Rows past `max_rows` or `max_bytes` are left out.

    Past `seconds` or `memory_mb` it is stopped, with the error code `limit`. With `text`, each value but null is the
    exact text that CSV has, which keeps `inf`, `nan` and long decimals.
    """
    end = ledger.position(at)
    cache.parts_for(ledger, end)  # filling a cold cache is not the query's fault
    directory, source = str(ledger.location.directory), query.encode(errors="replace")
    job = _Query(directory, str(ledger.root), source, end.seq, max_rows, max_bytes, seconds, memory_mb, text)
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            stdout, stderr = _watch(process, job)
        finally:
            process.kill()
    if process.returncode:
        last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CharterError(f"The query's process ended with status {process.returncode}. {last_line}", code="sql")
    answer = msgspec.json.decode(stdout, type=_Answer)
    if answer.result:
        return answer.result
    message, hint, code = answer.error or ("", "", "")
    raise (CharterError if code in ("limit", "system") else BadInput)(message, hint, code=code)


def _watch(process: "subprocess.Popen[bytes]", job: _Query) -> tuple[bytes, bytes]:
    import psutil

    watched, deadline = psutil.Process(process.pid), time.monotonic() + job.seconds
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(job) + b"\n")
        process.stdin.flush()
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=POLL_SECONDS)
        if time.monotonic() > deadline:
            raise _stopped(f"{job.seconds:g} seconds")
        with suppress(psutil.NoSuchProcess):
            if watched.memory_info().rss > job.memory_mb << 20:
                raise _stopped(f"{job.memory_mb} MB of memory")


def _stopped(limit: str) -> CharterError:
    return CharterError(f"The query was stopped at the limit of {limit}.", "Ask for less at once.", code="limit")


def _answer(job: _Query) -> BoundedResult:
    def collect(db: "DuckDBPyConnection", query: str) -> BoundedResult:
        rows = Rows(db, query)
        result, size = BoundedResult(rows.columns, [], truncated=False), 0
        if len(msgspec.json.encode(rows.columns)) > MAX_COLUMN_BYTES:
            raise _stopped(f"{MAX_COLUMN_BYTES:,} bytes for its columns' names and types")
        for row in rows:
            encoded = json_row(rows.columns, row, text=job.text)
            size += len(encoded)
            if len(result.rows) == job.max_rows or size > job.max_bytes:
                result.truncated = True
                break
            result.rows.append(msgspec.json.decode(encoded))
        return result

    with Ledger(Location(Path(job.directory), Path(job.root), None, None)) as ledger:
        settings = {"memory_limit": f"{job.memory_mb * 3 // 4}MiB", "temp_directory": "", "threads": "2"}
        return run_query(ledger, job.query.decode(), collect, at=job.seq, files=(), **settings)


def _main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=_Query)
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_CPU, (int(4 * job.seconds) + 5,) * 2)  # in case the caller is killed
    try:
        answer = _Answer(result=_answer(job))
    except CharterError as error:
        answer = _Answer(error=(error.message[:MAX_ERROR_CHARS], error.hint[:MAX_ERROR_CHARS], error.code))
    sys.stdout.buffer.write(msgspec.json.encode(answer))


if __name__ == "__main__":
    _main()
