"""Lines of an older format are read as today's, and the first write raises the ledger's format."""

import json

import pytest

import charter
from charter.events.chain import decode
from charter.events.envelope import NEWEST_FORMAT
from charter.events.formats import as_today
from charter.events.ledger import LedgerCreated, RunEnded
from charter.events.log import FileLog
from charter.events.segments import START

CHECK = {"type": "test", "command": "true", "origin": "test_command", "required": True, "passed": True}
CHECK |= {"exit_code": 0, "duration_ms": 1, "output_blob": "0" * 64}


def line(**fields):
    return json.dumps(fields | {"packet": "wp-1", "hash": "0" * 64}, separators=(",", ":")).encode() + b"\n"


def ran(**fields):
    return line(type="check.ran", request="wr-1", tree="t", check=CHECK, **fields)


def moved(phase, reason, **fields):
    return line(type="packet.phase_changed", phase=phase, reason=reason, **fields)


OLD_LINES = [
    (ran(purpose="originals", question="proof"), "purpose", "proof"),
    (ran(purpose="originals", question="batch"), "purpose", "batch"),
    (ran(purpose="originals"), "purpose", "originals"),
    (moved("CANCELLED", "cancelled: its spec needs no work any more"), "withdrawn", True),
    (moved("FIXING", "it needs a test", asked_for_proof=True), "asked", ("proof",)),
    *(
        (moved("BLOCKED", reason, cause=old), "cause", new)
        for old, reason, new in [
            ("protected", "it needs a proof or a person: no test fails without the change", "proof"),
            ("protected", "the change to a.py needs 2 signed approvals from signers, and has none", "approvals"),
            ("protected", "it changes charter.toml; it needs a proof or a person: none", "protected"),
            ("landing", "`a\nb` would read your checkout instead of the recorded files", "environment"),
            ("landing", "its edits inside the submodule lib cannot be recorded, so they cannot land.", "unrecordable"),
            ("landing", "main is checked out, with edits.", "landing"),
            ("question", "it needs a proof or a person, does it not?", "question"),
        ]
    ),
]


# spec: log#formats
@pytest.mark.parametrize(("stored", "field", "value"), OLD_LINES)
def test_python_and_sql_read_an_old_line_alike(stored, field, value):
    today = json.loads(as_today(stored))
    assert getattr(decode(stored), field) == value
    assert today[field] == json.loads(json.dumps(value))
    assert "question" not in today and today["hash"] == "0" * 64


def test_a_segment_is_relabelled_line_by_line():
    lines = [stored for stored, _, _ in OLD_LINES]
    assert as_today(b"".join(lines)) == b"".join(map(as_today, lines))


def test_text_that_only_looks_like_an_old_label_is_left_alone():
    stored = moved("FAILED", 'cancelled: its spec needs no work any more,"question":"proof"')
    assert as_today(stored) == stored


# spec: log#formats
def test_a_new_ledger_has_the_newest_format(repo):
    repo.add()
    assert [event.get("format") for event in repo.events()] == [NEWEST_FORMAT, None]


# spec: log#formats
def test_only_the_first_write_that_succeeds_raises_an_older_format(tmp_path):
    (tmp_path / ".charter/events").mkdir(parents=True)
    log = FileLog(tmp_path / ".charter")
    log.append(log.prepare(START, [LedgerCreated(ledger="lg-1", format=1)]))
    with charter.open(tmp_path) as ledger:
        with pytest.raises(charter.BadInput):
            ledger.transact(lambda state: [RunEnded(run=None, reason="")])
        ledger.transact(lambda state: [])
        assert ledger.position().seq == 1
        stored = [ledger.transact(lambda state: [RunEnded(run="run-1", reason="")]) for _ in range(3)]
        assert [[event.seq for event in command] for command in stored] == [[3], [4], [5]]
        assert [ledger.read(lambda state: state.ledger().format, at) for at in (1, 3)] == [1, NEWEST_FORMAT]
