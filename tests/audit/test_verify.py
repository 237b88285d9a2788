"""What `verify` finds in a log whose chain is sound."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

import charter
from benchmarks.history import build
from charter.audit import refold
from charter.events.ledger import LossAccepted
from charter.projections.cache import CACHE_NAME
from tests.audit.scenes import append, finished, rewrite, the


def test_a_sound_ledger_passes_and_says_what_is_not_proved(repo, cli):
    finished(repo.ledger)
    audit = json.loads(cli("verify", "--json"))
    assert (audit["ok"], audit["seq"], audit["packets"], audit["blobs"]) == (True, 12, 1, 4)
    assert (audit["hash"], audit["anchored_seq"]) == (repo.events()[-1]["hash"], 0)
    assert "Without a checkpoint: that the tail was not cut" in cli("verify")


def test_the_verdict_does_not_depend_on_where_batches_end(tmp_path, monkeypatch):
    monkeypatch.setattr(refold, "BATCH_EVENTS", 7)
    build(tmp_path / "history", 40)
    with charter.open(tmp_path / "history") as ledger:
        waiting = [packet for packet in charter.queue(ledger) if packet.after]
        charter.edit(ledger, waiting[0].id, after=[waiting[1].id])
        assert charter.verify(ledger).packets == 40


def check(events):
    return the(events, "check.ran")["check"]


def repeat(kind):
    return lambda events: events.insert(events.index(the(events, kind)), dict(the(events, kind)))


def envelope(event):
    return {"ts": event["ts"], "txn_end": event["txn_end"]}


LINT = {"command": "ruff check"}
FORGERIES = {
    "went from PENDING to DONE": (4, lambda e: the(e, "packet.phase_changed").update(phase="DONE")),
    "created as VERIFYING": (2, lambda e: the(e, "packet.created").update(phase="VERIFYING")),
    "created a second time": (3, repeat("packet.created")),
    "planned a second time": (6, repeat("request.planned")),
    "must be ledger.created": (2, repeat("ledger.created")),
    "its time is before": (5, lambda e: e[4].update(ts="2001-01-01T00:00:00.000000Z")),
    "names the unknown": (7, lambda e: e[6].update(request="rq-ffffffff")),
    "'true' failed": (11, lambda e: check(e).update(passed=False)),
    "check 'true' failed": (11, lambda e: check(e).update(exit_code=1)),
    "no required check ran": (10, lambda e: e.remove(the(e, "check.ran"))),
    "but no required check": (11, lambda e: check(e).update(required=False)),
    "had not recorded": (10, lambda e: the(e, "check.ran").update(tree="c" * 40)),
    "the tree of its result": (11, lambda e: the(e, "result.recorded")["verdict"].update(tree="c" * 40)),
    "no request of its own": (11, lambda e: the(e, "result.recorded").pop("request")),
    "'ruff check' did not run": (11, lambda e: the(e, "packet.claimed")["policy"].update(checks=[LINT])),
    "check' did not run": (11, lambda e: the(e, "packet.created")["work"].update(verification_spec=[LINT])),
    "recorded again": (13, lambda e: e.insert(-1, {**the(e, "tree.recorded"), **envelope(e[-1]), "tree": "c" * 40})),
    "not the name of a blob": (5, lambda e: the(e, "request.planned").update(prompt_blob="../head")),
}


@pytest.mark.parametrize("problem", FORGERIES)
def test_an_unlawful_history_with_fresh_hashes_fails(repo, problem):
    finished(repo.ledger)
    seq, forge = FORGERIES[problem]
    rewrite(repo.directory, forge)
    with pytest.raises(charter.LedgerDamaged, match=problem) as caught:
        charter.verify(repo.ledger)
    assert caught.value.seq == seq


def test_a_rewrite_that_changes_nothing_passes(repo):
    finished(repo.ledger)
    before = charter.verify(repo.ledger)
    rewrite(repo.directory, lambda events: None)
    assert charter.verify(repo.ledger) == before


def test_each_blob_that_is_altered_or_missing_fails(repo):
    finished(repo.ledger)
    blobs = repo.ledger.log.blobs
    names = list(blobs.names())
    assert len(names) == 4
    for name in names:
        path, seq = blobs.path(name), next(e["seq"] for e in repo.events() if name in json.dumps(e))
        original = path.read_bytes()
        path.write_bytes(original + b" ")
        with pytest.raises(charter.LedgerDamaged, match=rf"\(seq {seq}\).*{name}, was altered"):
            charter.verify(repo.ledger)
        path.unlink()
        with pytest.raises(charter.LedgerDamaged, match=f"{name}, is missing"):
            charter.verify(repo.ledger)
        path.write_bytes(original)


def test_a_blob_that_no_event_names_passes_only_while_it_is_whole(repo):
    path = repo.ledger.log.blobs.path(repo.ledger.put("stored just before a crash"))
    assert charter.verify(repo.ledger).blobs == 0
    path.write_text("something else")
    with pytest.raises(charter.LedgerDamaged, match="no event names it"):
        charter.verify(repo.ledger)


@pytest.mark.parametrize(
    "lie",
    [
        "UPDATE packets SET phase = 'FAILED' WHERE seq = 2",
        "UPDATE packets SET waiting = 1",
        "UPDATE bodies SET body = (SELECT body FROM bodies WHERE seq > 2) WHERE seq = 2",
        "UPDATE bodies SET places = substr(places, 9) WHERE seq = 2",
        "DELETE FROM requests",
        "DELETE FROM edges",
        "DELETE FROM others",
        "DELETE FROM meta WHERE name = 'ledger'",
        "CREATE TRIGGER later AFTER INSERT ON packets BEGIN DELETE FROM packets; END",
    ],
)
def test_a_cache_that_lies_fails_until_replay(repo, cli, lie):
    repo.add("Then this", after=[finished(repo.ledger)])
    with closing(sqlite3.connect(repo.directory / "cache" / CACHE_NAME, isolation_level=None)) as db:
        db.execute(lie)
    assert json.loads(cli("verify", "--json", status=4))["error"]["code"] == "cache_differs"
    cli("replay")
    cli("verify")


def test_a_cache_that_commands_would_rebuild_is_no_fault(repo):
    finished(repo.ledger)
    path = repo.directory / "cache" / CACHE_NAME
    repo.close()
    path.write_bytes(b"not a database" * 100)
    assert charter.verify(repo.ledger).seq == 12


def test_a_parquet_cache_that_lies_fails_until_replay(tmp_path):
    import duckdb

    build(tmp_path / "history", 70)
    with charter.open(tmp_path / "history") as ledger:
        charter.connect(ledger).close()
        [part] = (ledger.location.directory / "cache" / "sql").glob("*.parquet")
        charter.verify(ledger)
        forged, size = tmp_path / "forged", part.stat().st_size
        duckdb.execute(f"COPY (FROM '{part}' WHERE seq <> 9) TO '{forged}' (FORMAT parquet)")
        part.unlink()
        forged.rename(part.with_name(part.name.replace(f"-{size}-", f"-{forged.stat().st_size}-")))
        with pytest.raises(charter.LedgerDamaged, match="parquet differs at seq 9"):
            charter.verify(ledger)
        charter.replay(ledger)
        charter.verify(ledger)


def test_an_accepted_loss_is_listed(repo, cli):
    append(repo.ledger, LossAccepted(lost_seq=9, lost_hash="f" * 64, reason="the disk died"))
    assert [loss.lost_seq for loss in charter.verify(repo.ledger).losses] == [9]
    assert "reached seq 9: the disk died" in cli("verify")


def test_verify_passes_while_another_writes_and_redacts(repo):
    def write():
        with charter.open(repo.path) as ledger:
            for number in range(1, 15):
                finished(ledger, output=f"secret-{number}", number=number)
                charter.redact(ledger, containing=f"secret-{number}", reason="leaked")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while writer.is_alive():
            charter.verify(repo.ledger)
    finally:
        writer.join()
    assert len(charter.verify(repo.ledger).redactions) == 14
