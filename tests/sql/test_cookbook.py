"""Every example in the two pages runs, on the history in story.py."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import duckdb
import pytest

import charter
from charter.analysis.engine import VIEWS
from charter.analysis.stats import REPORTS
from tests.sql.story import EXPORT, LEGACY, LOGIN, PAGING, WEBHOOK
from tests.support import need

DOCS = Path(__file__).parents[2] / "docs"
QUESTIONS, RAW = (DOCS / "cookbook.md").read_text().split("## Without Charter")
MANUAL = (DOCS / "sql.md").read_text()

ANSWERS = [
    [(PAGING, "FAILED", "failed", "Test paging")],
    [(PAGING, "FAILED", 1)],
    [
        ("Fix the CSV export", 86400, 1200, 0, 600, 0, 84600),
        ("Test paging", 3000, 1800, 0, 1200, 0, 0),
        ("Add login", 1200, 0, 0, 1200, 0, 0),
        ("Add the webhook", 600, 0, 0, 600, 0, 0),
    ],
    [
        (PAGING, "gpt", "All done", "pytest", f"FAILED in {PAGING}\n"),
        (LOGIN, "sonnet", "All done", "pytest", f"FAILED in {LOGIN}\n"),
    ],
    [(LOGIN, "unconfirmed criterion", "Errors are logged"), (LEGACY, "unverified", None)],
    [(EXPORT, "opus", "it drops the header")],
    [(LOGIN, "auth", "v1", "v2")],
    [("src/app.py", 2), ("src/1.py", 1), ("src/4.py", 1)],
]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    ("query", "answer"), list(zip(blocks(QUESTIONS, "sql"), ANSWERS, strict=True)), ids=re.findall("## (.+)", QUESTIONS)
)
def test_a_question(story, query, answer):
    assert list(charter.sql(story.ledger, query)) == answer


def test_plain_duckdb_reads_the_log_even_with_a_torn_line(story, tmp_path, monkeypatch):
    name = ".charter/events/000000000001.jsonl"
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes((story.path / name).read_bytes() + b'{"type":"packet.phase_ch')
    monkeypatch.chdir(tmp_path)
    [query] = blocks(RAW, "sql")
    with duckdb.connect() as db:
        assert db.execute(query).fetchall() == list(
            charter.sql(story.ledger, "SELECT id, phase FROM packets ORDER BY id")
        )


def test_jq_reads_the_log(story):
    need("jq")
    costs, prompt = (subprocess.check_output(line, shell=True, cwd=story.path, text=True) for line in blocks(RAW, "sh"))
    assert json.loads(costs) == {LOGIN: 0.75, EXPORT: 2.0, WEBHOOK: 1.25}
    assert prompt == f"Do {LOGIN}.\nNow.\n"


def test_the_manuals_commands_run(cli, repo):
    repo.write({"report.sql": "SELECT count(*) AS n FROM events"})
    for line in blocks(MANUAL, "sh")[0].splitlines():
        cli(*shlex.split(line, comments=True)[1:], repo=repo)
    assert (repo.path / "report.csv").read_text() == "n\n1\n"


def test_the_manuals_python_runs(story, monkeypatch, capsys):
    monkeypatch.chdir(story.path)
    exec(blocks(MANUAL, "python")[0], {})
    assert capsys.readouterr().out.startswith("[('gpt', None), ('opus', 2.0), ('sonnet', 1.75)]\n[{'agent': 'dev'")


def test_the_manual_lists_every_view_and_report():
    assert [name for name in (*VIEWS, *REPORTS) if f"\n| `{name}` |" not in MANUAL] == []
