"""Telling a query from any other statement.

The ledger is safe without this, since a connection cannot reach its files. This keeps `charter sql` off the cache
and the files given to it, and answers a write with a message in place of a change that vanishes.
"""

import re
from functools import partial
from itertools import pairwise

from charter.events.errors import BadInput

MAX_QUERY_BYTES = 1 << 20

_STARTS = {"select", "from", "with", "values", "table", "pivot", "unpivot", "pivot_wider", "pivot_longer", "("}
_STARTS |= {"describe", "desc", "summarize", "show", "explain"}
# DuckDB calls `WITH x AS (COPY ...) SELECT ...` a SELECT, and EXPLAIN ANALYZE runs what it explains.
_WRITES = {"copy", "export", "attach", "insert", "update", "delete", "merge", "create", "alter", "drop", "truncate"}
_BEFORE_A_NAME = {"as", ".", ",", "by"}
_WORD = re.compile(rb"[\w\x80-\xff]+")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")  # to its parser, not its tokenizer


def only_query(text: str) -> str:
    """The one query in `text`, without its closing semicolon. Raises DuckDB's error if it does not parse."""
    import duckdb

    source = text.encode(errors="replace")
    if len(source) > MAX_QUERY_BYTES:
        raise BadInput(f"The query is larger than the limit of {MAX_QUERY_BYTES >> 20} MB.", "Shorten it.")
    if b"\0" in source:
        raise BadInput("The query holds a NUL byte.", "Save it as UTF-8.")
    spaced = _ODD_SPACE.sub(lambda match: " " * len(match[0].encode()), source.decode())  # byte offsets stay
    starts = [at for at, kind in duckdb.tokenize(spaced) if kind != duckdb.token_type.comment]
    while starts and source.startswith(b";", starts[-1]):
        source = source[: starts.pop()]
    words = list(map(partial(_word, spaced.encode()), starts))
    if not words:
        raise BadInput("The query is empty.", 'Try `charter sql "from packets"`, or `charter sql --schema`.')
    if ";" in words:
        raise BadInput("There is more than one statement.", "Give one query. Name its steps with WITH.")
    writes = [word for before, word in pairwise(["", *words]) if word in _WRITES and before not in _BEFORE_A_NAME]
    if writes or words[0] not in _STARTS:
        with duckdb.connect() as parser:
            parser.extract_statements(source.decode())  # a typing mistake gets DuckDB's own message
        raise BadInput(
            f"Only queries run here, and this has {(writes or words)[0].upper()}.",
            "Use --output to save a result. If that word is a name, put it in double quotes.",
            code="not_a_query",
        )
    return source.decode()


def _word(source: bytes, at: int) -> str:
    """A keyword or name in lower case, or else the token's first character."""
    match = _WORD.match(source, at)
    return (match[0] if match else source[at : at + 1]).decode(errors="replace").lower()
