"""`--ledger NAME=PATH`. A copy has the same ids and seqs as its original, which is the hard case."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

import charter
from charter.analysis import cache
from charter.analysis.engine import VIEWS
from tests.sql.story import LOGIN


@pytest.fixture
def both(story, tmp_path):
    shutil.copytree(story.directory, tmp_path / "backup")
    return ["--ledger", f"it's live={story.path}", "--ledger", f"old={tmp_path / 'backup'}"]


def test_each_ledger_is_folded_by_itself_from_anywhere(cli, both, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "TAIL_BYTES", 0)
    query = f"SELECT ledger, attempts, cost_usd FROM packets WHERE id = '{LOGIN}' ORDER BY ledger"
    found = cli("sql", query, "--format", "csv", *both, repo=SimpleNamespace(path=tmp_path)).stdout
    assert found == "ledger,attempts,cost_usd\nit's live,2,0.75\nold,2,0.75\n"


def test_every_view_and_blob_can_be_read(story, repo):
    ledgers, blob = {"a": story.ledger, "b": repo.ledger}, repo.ledger.put("only here")
    firsts = {view.name: (view.columns[0].name, view.columns[0].description) for view in charter.sql_schema(ledgers)}
    assert firsts == dict.fromkeys(VIEWS, ("ledger", "The name of the ledger that the row is from."))
    assert list(charter.sql(ledgers, f"SELECT blob_text('{blob}')")) == [("only here",)]


def test_reports_count_the_ledgers_together(cli, both):
    found = json.loads(cli("stats", "cost_per_packet", "--json", *both).stdout)
    assert [found[0][column] for column in ("model", "attempts", "spent_usd")] == ["sonnet", 6, 4.0]
    assert re.search(r"sonnet +4 +100%", cli("stats", *both).stdout)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--ledger", "a"], "NAME=PATH"),
        (["--ledger", "a=.", "--ledger", "a=."], "Two ledgers are named a"),
        (["--ledger", "a=nowhere"], "nothing at nowhere"),
        (["--ledger", "a=.git/refs"], "only a folder inside"),
        (["--ledger", "a=.", "--ledger", "b=.", "--at", "3"], "only one ledger"),
        (["--ledger", "a=.", "--output", ".git/charter/x.csv"], "inside the ledger"),
    ],
)
def test_what_is_refused(cli, options, said):
    assert said in cli("sql", "FROM packets", *options, status=2).stderr
