"""No statement changes the ledger, and a bounded query stays within its bounds."""

import duckdb
import pytest

import charter
from charter import BadInput, CharterError


def files_of(repo):
    paths = (path for path in repo.directory.rglob("*") if path.is_file() and "cache" not in path.parts)
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "statement",
    [
        "COPY (SELECT 1) TO 'out.csv'",
        "WITH a AS (COPY (SELECT 1) TO 'out.csv') FROM a",
        "WITH a AS MATERIALIZED (/* é */ copy (SELECT 1) TO 'out.csv') FROM a",
        "WITH a AS (SELECT 1) DELETE FROM raw.tail",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'out.csv'",
        "CREATE TABLE t AS PIVOT packets ON phase",
        "WITH a AS (\xa0COPY\u2003(SELECT 1) TO 'out.csv') FROM a",
        "DELETE FROM events",
        "ATTACH 'out.db'",
        "EXPORT DATABASE 'out'",
        "SET enable_external_access = true",
        "PRAGMA enable_profiling",
        "SELECT 1; SELECT 2",
        "-- nothing\n;",
    ],
)
def test_only_one_query_runs(story, statement):
    with pytest.raises(BadInput, match=r"Only queries|more than one|empty"):
        charter.sql(story.ledger, statement)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 'é; copy' AS copy, 1 AS \"delete\"; -- drop",
        "/* first */ (SELECT 1);;",
        "\xa0SELECT\xa01\u3000AS pasted;\xa0",
        "DESCRIBE packets",
        "SUMMARIZE phases",
        "EXPLAIN FROM events",
        "PIVOT packets ON phase USING count(*) GROUP BY agent",
    ],
)
def test_every_kind_of_query_runs(story, query):
    assert list(charter.sql(story.ledger, query))


def test_a_query_past_the_limit_is_refused(story):
    with pytest.raises(BadInput, match="limit of 1 MB"):
        charter.sql(story.ledger, "SELECT 1".ljust(2**20 + 1))
    assert list(charter.sql(story.ledger, "SELECT 1".ljust(2**20))) == [(1,)]


def test_a_connection_cannot_reach_the_ledgers_files(repo, tmp_path):
    blob, segment = repo.ledger.log.blobs.path(repo.ledger.put("text")), repo.ledger.log.segments.path(1)
    before = files_of(repo)
    with charter.connect(repo.ledger, files=[tmp_path / "out.csv"]) as db:
        for path in (segment, blob, repo.directory / "head", repo.directory / "new", tmp_path / "other.csv"):
            with pytest.raises(duckdb.PermissionException):
                db.execute(f"COPY (SELECT 1) TO '{path}' (USE_TMP_FILE false)")
        for statement in ("SET enable_external_access = true", f"FROM enable_profiling(save_location = '{segment}')"):
            with pytest.raises(duckdb.Error, match="locked"):
                db.execute(statement).fetchall()
        assert db.execute("SELECT current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]
        for _ in range(2):
            db.execute(f"COPY (SELECT count(*) AS n FROM events) TO '{tmp_path / 'out.csv'}'")
    assert (tmp_path / "out.csv").read_text() == "n\n1\n"
    assert files_of(repo) == before


@pytest.mark.parametrize(
    "args",
    [
        ("sql", "SELECT 1", "--output", ".charter/head"),
        ("sql", "SELECT 1", "--output", ".git/charter/events/000000000001.jsonl", "--format", "parquet"),
        ("sql", "SELECT 1", "--allow-file", ".charter/head"),
        ("stats", "--output", ".charter/new.md"),
        ("export", ".charter/events", "--format", "parquet"),
    ],
)
def test_nothing_is_saved_into_the_ledger(cli, repo, args):
    before = files_of(repo)
    assert "ledger" in cli(*args, repo=repo, status=2).stderr
    assert files_of(repo) == before


def test_a_query_reads_only_the_files_that_it_is_given(cli, tmp_path):
    (tmp_path / "teams.csv").write_text("agent,team\nqa,Quality\n")
    query = f"SELECT team FROM packets JOIN '{tmp_path / 'teams.csv'}' USING (agent)"
    assert "--allow-file" in cli("sql", query, status=2).stderr
    assert cli("sql", query, "--allow-file", tmp_path / "teams.csv").stdout == "team\nQuality\n"


def test_a_bounded_query_leaves_out_rows_past_its_limits(story):
    exact = charter.bounded_sql(story.ledger, "SELECT seq, data->'txn_end' AS f FROM events", at=2, max_rows=2)
    assert ([column.name for column in exact.columns], exact.rows) == (["seq", "f"], [[1, 1], [2, 2]])
    assert not exact.truncated
    endless = charter.bounded_sql(story.ledger, "FROM range(1000000000000)", max_rows=2)
    assert (endless.rows, endless.truncated) == ([[0], [1]], True)
    wide = charter.bounded_sql(story.ledger, "SELECT repeat('x', 40) FROM range(9)", max_bytes=100)
    assert (len(wide.rows), wide.truncated) == (2, True)


@pytest.mark.parametrize(
    ("query", "limits", "code", "message"),
    [
        ("SELECT sum(hash(range)) FROM range(1000000000000)", {"seconds": 1}, "limit", "1 seconds"),
        ("SELECT length(repeat('x', 400000000 + seq)) FROM events", {"memory_mb": 250}, "limit", "memory"),
        ("FROM read_text('{path}/README.md')", {}, "sql", "Permission"),
        ("DROP VIEW events", {}, "not_a_query", "DROP"),
    ],
)
def test_a_bounded_query_is_stopped(story, query, limits, code, message):
    with pytest.raises(CharterError, match=message) as caught:
        charter.bounded_sql(story.ledger, query.format(path=story.path), **limits)
    assert caught.value.code == code
