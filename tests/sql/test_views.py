import random
import re

import duckdb
import pytest

import charter
from benchmarks import history
from charter.analysis import engine
from charter.analysis.engine import VIEWS, definition
from charter.events.catalog import EVENT_TYPES
from charter.events.ledger import ChangeChecked, CommitApproved, Remark
from charter.events.segments import Segments
from tests.sql.agreement import assert_views_equal_folds
from tests.sql.known import scripted
from tests.sql.scribble import scribble
from tests.sql.story import EXPORT, LOGIN, PAGING, WEBHOOK


def test_an_empty_ledger_has_every_view(repo):
    with charter.connect(repo.ledger) as db:
        repo.add()  # a connection stays at its moment
        assert sorted(db.execute("SHOW TABLES").fetchall()) == sorted((name,) for name in VIEWS)
        assert db.cursor().execute("SELECT count(*) FROM packets").fetchall() == [(0,)]
    assert list(charter.sql(repo.ledger, "SELECT count(*) FROM packets")) == [(1,)]


@pytest.mark.parametrize("seed", range(2))
def test_views_equal_folds_on_random_logs(repo, monkeypatch, seed):
    monkeypatch.setattr("charter.events.log.SEGMENT_BYTES", 200_000)
    scribble(repo.ledger, seed, 800)
    assert {event["type"] for event in repo.events()} == EVENT_TYPES.keys() - {"ledger.upgraded"}
    assert len(repo.ledger.log.segments.all()) > 1
    for seq in (random.Random(seed).randrange(600), None):
        assert_views_equal_folds(repo.ledger, seq)


def test_views_equal_folds_on_the_benchmarks_history(tmp_path, small_segments):
    history.build(tmp_path / "history", 30)
    with charter.open(tmp_path / "history") as ledger:
        assert len(Segments(ledger.location.directory).all()) > 2
        assert_views_equal_folds(ledger)


def test_the_comparison_fails_on_a_wrong_view(story, monkeypatch):
    real = engine.definition
    wrong = "charter.analysis.connection.definition"
    monkeypatch.setattr(wrong, lambda name: real(name).replace("AND unsettled IS NULL", ""))
    with pytest.raises(AssertionError, match="ready is True, not False"):
        assert_views_equal_folds(story.ledger)


def test_a_packet_costs_its_attempts_and_reviews(story):
    rows = charter.sql(story.ledger, "SELECT id, cost_usd FROM packets WHERE attempts > 0")
    assert dict(rows) == {LOGIN: 0.75, EXPORT: 2.0, PAGING: None, WEBHOOK: 1.25}


def test_a_documents_changes_are_listed(story):
    rows = charter.sql(story.ledger, "SELECT spec, change, version FROM spec_changes ORDER BY seq")
    assert list(rows) == [("auth", "synced", "v1"), ("auth", "synced", "v2")]
    assert list(charter.sql(story.ledger, "SELECT versions, blob_text(body_blob) FROM specs")) == [(2, "v2")]


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_made_after_each_that_it_reads(view):
    with duckdb.connect() as parser:
        [tree] = parser.execute(
            "SELECT json_serialize_sql(?)", [definition(view).split(f"VIEW {view} AS")[1]]
        ).fetchone()
    read = set(re.findall(r'"table_name":"(\w+)"', tree))
    *before, last = engine.views_for(f'FROM "{view.upper()}"')
    assert read and last == view and read & set(VIEWS) <= set(before)


@pytest.mark.parametrize("query", ["SHOW TABLES", "FROM information_schema.tables", "FROM duckdb_views()"])
def test_a_query_of_the_catalog_sees_every_view(query):
    assert engine.views_for(query) == list(VIEWS)


def test_blob_text_is_null_for_what_is_not_a_stored_blob(repo):
    name = repo.ledger.put(b"caf\xc3\xa9 \xff")
    query = f"SELECT blob_text(n) FROM unnest(['{name}', '{'0' * 64}', '../head', '', NULL]) AS t(n)"
    assert list(charter.sql(repo.ledger, query)) == [("café \ufffd",), (None,), (None,), (None,), (None,)]


def test_a_long_instruction_is_whole_in_its_blob(repo):
    repo.add("word " * 5000 + "end")
    query = "SELECT length(instruction), blob_text(work_blob)->>'instruction' FROM packets"
    assert list(charter.sql(repo.ledger, query)) == [(2000, "word " * 5000 + "end")]


def test_a_verdict_and_an_approval_of_a_change_that_no_packet_made(repo):
    trees = {"base_tree": "1" * 40, "tree": "2" * 40}
    finding = Remark(kind="secret", message="It adds a key", file="a.py", line=3)
    checked = ChangeChecked(**trees, outcome="hold", verified=True, proof="none", findings=(finding,), client="codex")
    approved = CommitApproved(
        **trees, commit="3" * 40, reason="An outage", statement="It", signature="x", key_owner="ops"
    )
    repo.ledger.transact(lambda _: [checked, approved])
    query = """SELECT outcome, verified, client, findings[1].line, checks, subject, packet, a."commit", signed,
        waited_seconds FROM checked_changes JOIN approvals AS a USING (tree)"""
    assert list(charter.sql(repo.ledger, query)) == [
        ("hold", True, "codex", 3, [], "commit", None, "3" * 40, True, None)
    ]


def test_file_changes_has_each_kind_of_change(repo):
    repo.commit({"gone": "a\n", "old": "one\ntwo\n", "edit": "a\nb\n"})
    repo.git("rm", "gone"), repo.git("mv", "old", "new")
    repo.commit({"edit": "a\nc\nd\n", "image": b"\0"})
    with scripted(repo.ledger) as script:
        script.blob = repo.ledger.put(repo.git("diff-tree", "-p", "-M", "HEAD^", "HEAD") + "\n")
        script.add("Change them").claim().work("sonnet", 1, None)
    query = "SELECT path, change, old_path, lines_added, lines_removed FROM file_changes ORDER BY path"
    assert list(charter.sql(repo.ledger, query)) == [
        ("edit", "modified", None, 2, 1),
        ("gone", "deleted", None, 0, 1),
        ("image", "added", None, None, None),
        ("new", "renamed", "old", 0, 0),
    ]
