import csv
import io
import json
import os
import signal
import subprocess
import sys

import duckdb
import psutil
import pytest
from markdown_it import MarkdownIt

import charter
from charter.analysis.engine import VIEWS
from tests.sql.story import LOGIN
from tests.support import wait_until

TYPES = """SELECT '2026-03-01 10:00:00+02'::TIMESTAMPTZ AS t, DATE '2026-03-01' AS d, 1.50 AS n, true AS b, NULL AS z,
    2::HUGEINT << 100 AS h, ['a'] AS l, {t: t} AS s, map {true: 1} AS m, '{"a":1}'::JSON AS j, 1 AS n"""


def test_a_table_aligns_numbers_and_keeps_empty_columns(cli):
    query = (
        "SELECT * FROM (VALUES ('日本', 5, '', NULL), (e'a\\nb' || chr(27), 0.1::DOUBLE + 0.2, '', 7)) t(w, x, y, z)"
    )
    assert cli("sql", query).stdout == "w          x  y     z\n日本       5     NULL\na b\\x1b  0.3        7\n"


def test_a_terminal_gets_cut_text_or_else_one_field_a_line(cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    query = "SELECT repeat('x', 99) AS text, ts FROM events WHERE seq = 2"
    monkeypatch.setenv("COLUMNS", "41")
    assert cli("sql", query).stdout == "text          ts\nxxxxxxxxxxx…  2100-03-01T09:00:00.000000Z\n"
    monkeypatch.setenv("COLUMNS", "36")
    assert cli("sql", query).stdout == f"text  {'x' * 29}…\nts    2100-03-01T09:00:00.000000Z\n"


def test_ctrl_c_stops_a_running_query(story):
    with story.start("sql", "SELECT sum(hash(range)) FROM range(1000000000000)") as process:
        try:
            wait_until(lambda: psutil.Process(process.pid).cpu_times().user > 1)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read().strip()) == (130, "")
        finally:
            process.kill()


def test_a_table_shows_50_rows_and_other_formats_all(cli):
    lines = cli("sql", "FROM range(5000)").stdout.splitlines()
    assert (len(lines), lines[-1]) == (52, "... and 4,950 more. --limit 0 shows all.")
    assert len(cli("sql", "FROM range(50)").stdout.splitlines()) == 51
    assert len(cli("sql", "FROM range(5000)", "--limit", 0).stdout.splitlines()) == 5001
    assert len(json.loads(cli("sql", "FROM range(5000)", "--json").stdout)) == 5000
    assert cli("sql", "FROM range(5000)", "--format", "CSV", "--limit", 2).stdout == "range\n0\n1\n"


def test_one_text_of_several_lines_is_printed_whole(cli):
    query = "SELECT blob_text(prompt_sha256) FROM requests ORDER BY seq LIMIT 1"
    assert cli("sql", query).stdout == f"Do {LOGIN}.\nNow.\n"


def test_json_keeps_types_and_repeated_names(cli):
    time = "2026-03-01T08:00:00.000000Z"
    simple = {"t": time, "d": "2026-03-01", "n": 1.5, "b": True, "z": None, "h": 2**101, "n_1": 1}
    nested = {"l": ["a"], "s": {"t": time}, "m": {"true": 1}, "j": {"a": 1}}
    assert json.loads(cli("sql", TYPES, "--json").stdout) == [simple | nested]
    assert json.loads(cli("sql", "SELECT 'nan'::DOUBLE AS n", "--json").stdout) == [{"n": None}]
    assert json.loads(cli("sql", "FROM range(0)", "--json").stdout) == []


def test_events_as_json_are_the_logs_lines(cli, story):
    rows = json.loads(cli("sql", "SELECT ts, data FROM events", "--json").stdout)
    assert rows == [{"ts": event["ts"], "data": event} for event in story.events()]


def test_csv_text_is_never_a_formula(cli):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "a;=1", 'say "hi",\nthen', "", "a-b"]
    listed = ", ".join(f"'{text}'" for text in texts)
    printed = cli("sql", f'SELECT unnest([{listed}]) AS "=x", -1 AS n, NULL AS z', "--format", "csv").stdout
    header, *rows = csv.reader(io.StringIO(printed))
    assert header == ["'=x", "n", "z"]
    assert rows == [[text, "-1", ""] for text in [*("'" + text for text in texts[:6]), *texts[6:]]]
    assert '"a;=1",-1,\n' in printed


def test_markdown_text_stays_text(cli):
    text = r"a|b *c* _d_ snake_case `e` [f](g) <i> &amp; \|"
    printed = cli("sql", f"SELECT '{text}' AS t, 1 AS n", "--format", "markdown").stdout
    cells = [token.children for token in MarkdownIt("gfm-like", {"linkify": False}).parse(printed) if token.children]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [
        [("text", each)] for each in ("t", "n", text, "1")
    ]


def test_a_query_comes_from_an_argument_a_file_or_stdin(cli, story, tmp_path):
    query, path = "-- Count\r\nSELECT count(*) AS n\r\nFROM packets;\r\n", tmp_path / "my query.SQL"
    path.write_bytes(query.encode("utf-8-sig"))
    assert cli("sql", path).stdout == cli("sql", "--file", path).stdout == "n\n6\n"
    assert story.run("sql", stdin=query).stdout == cli("sql", "--", query).stdout == "n\n6\n"
    assert "Cannot read missing.sql" in cli("sql", "missing.sql", status=2).stderr


def test_at_shows_an_earlier_moment(cli):
    query = "SELECT count(*) AS n FROM packets"
    assert [cli("sql", query, "--at", at).stdout for at in (0, 3, "2100-03-02T00:00Z")] == [
        "n\n0\n",
        "n\n1\n",
        "n\n5\n",
    ]
    assert "no seq 9999" in cli("sql", query, "--at", 9999, status=2).stderr


def test_days_are_utc_wherever_the_user_is(story):
    query = "SELECT max(ts)::DATE AS day, hour(max(ts)) AS hour FROM events"
    assert story.json("sql", query, env={"TZ": "Pacific/Honolulu"}) == [{"day": "2100-03-02", "hour": 9}]


def test_the_output_files_extension_names_its_format(cli, tmp_path):
    for name in ("a.csv", "a.JSON", "a.md", "a.txt", "a.parquet"):
        assert cli("sql", "FROM range(60); -- all", "--output", tmp_path / name).stdout == ""
    assert (tmp_path / "a.csv").read_text().startswith("range\n0\n")
    assert len(json.loads((tmp_path / "a.JSON").read_text())) == 60
    assert (tmp_path / "a.md").read_text().startswith("| range |\n| --: |\n| 0 |\n")
    assert len((tmp_path / "a.txt").read_text().splitlines()) == 61
    assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path / 'a.parquet'}'").fetchall() == [(60,)]
    said = cli("sql", "FROM range(60)", "--output", tmp_path / "a.parquet", "--limit", 3, "--json").stdout
    assert json.loads(said) == {"path": str(tmp_path / "a.parquet"), "format": "parquet"}
    assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path / 'a.parquet'}'").fetchall() == [(3,)]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_query_that_fails_late_leaves_the_old_file(cli, tmp_path, name):
    (tmp_path / name).write_text("old")
    query = "SELECT if(range < 9000, repeat('x', 3000), error('late')) FROM range(9001)"
    assert "late" in cli("sql", query, "--output", tmp_path / name, status=2).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["selec 1"], 'syntax error at or near "selec"'),
        (["SELECT 'open"], "unterminated"),
        (["FROM packet"], "does not exist!\n\nLINE 1: FROM packet"),  # and not: Did you mean "pg_tables"?
        (["FROM tasks"], "The views are events, packets"),
        (["SELECT stats FROM packets"], '"status"'),
        (["SELECT 1", "--format", "jsn"], "Did you mean 'json'?"),
        (["SELECT 1", "--format", "parquet"], "--output"),
        (["SELECT 1", "--output", "."], "not a plain file"),
        (["SELECT 1", "--output", "no/such.csv"], "Cannot write no/such.csv"),
        (["SELECT 1", "--file", "a.sql"], "both"),
        (["--schema", "pakets"], "Did you mean 'packets'?"),
    ],
)
def test_a_mistake_is_explained(cli, args, message):
    done = cli("sql", *args, status=2)
    assert done.stdout == ""
    assert message in done.stderr


def test_a_mistake_in_json_is_one_object(cli):
    assert json.loads(cli("sql", "FROM nothing", "--json", status=2).stdout)["error"]["code"] == "sql"


def test_the_schema_has_types_and_meanings(cli):
    views = json.loads(cli("sql", "--schema", "--json").stdout)
    assert [view["name"] for view in views] == list(VIEWS)
    assert all(column["description"].endswith(".") for view in views for column in view["columns"])
    assert "  ts        TIMESTAMPTZ  When it was written.\n" in cli("sql", "--schema", "Events").stdout


@pytest.mark.parametrize("stop", ["close", "interrupt"])
def test_an_endless_result_streams_and_stops_quietly(story, stop):
    with story.start("sql", "FROM range(1000000000000)", "--format", "csv") as process:
        try:
            assert process.stdout.readline() == "range\n"
            if stop == "close":
                process.stdout.close()
            else:
                process.send_signal(signal.SIGINT)
                process.stdout.read()
            assert process.wait(30) == (1 if stop == "close" else 130)
            assert process.stderr.read().strip() == ""
        finally:
            process.kill()


def test_an_export_holds_every_view_in_plain_types(story, tmp_path):
    folder = tmp_path / "new" / "tables"
    folder.mkdir(parents=True)
    (folder / "events.parquet").write_text("An earlier export")
    written = charter.export_parquet(story.ledger, folder)
    assert sorted(os.listdir(folder)) == sorted(f"{name}.parquet" for name in VIEWS)
    assert written.seq == written.rows["events"] == len(story.events())
    with charter.connect(story.ledger) as db, duckdb.connect() as plain:
        for name in VIEWS:
            rows = plain.execute(f"FROM '{folder}/{name}.parquet' ORDER BY 1, 2").fetchall()
            assert len(rows) == written.rows[name]
            if name in ("events", "packets"):
                assert rows == db.execute(f"FROM {name} ORDER BY 1, 2").fetchall()
        assert written.rows["packets"] > 0
        kinds = plain.execute(f"SELECT DISTINCT converted_type FROM parquet_schema('{folder}/*')").fetchall()
    assert {kind for (kind,) in kinds} <= {None, "UTF8", "INT_64", "TIMESTAMP_MICROS", "LIST", "MAP"}


def test_the_python_api_imports_duckdb_only_for_a_query():
    code = "import charter, sys; charter.sql; print({'duckdb', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
