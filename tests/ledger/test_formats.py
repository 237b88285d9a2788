"""Raising the format. The types here stand for those that a later version declares."""

from typing import Annotated, Literal

import msgspec
import pytest

import charter
from charter.events import chain
from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import NEWEST_FORMAT, Event, Record, Since
from charter.events.formats import format_needed
from charter.events.ledger import LedgerUpgraded, RunEnded
from charter.projections.columns import columns_of


class Step(Record, kw_only=True, frozen=True):
    note: str = ""
    secrets: Annotated[tuple[str, ...], Since(2)] = ()
    labels: Annotated[dict[str, str], Since(2)] = {}
    mode: Annotated[Literal["off", "warn", "strict"], Since(2, values=("strict",))] = "off"
    limit: Annotated[int, Since(3)] | None = None


class Plan(Record, kw_only=True, frozen=True):
    steps: tuple[Step, ...] = ()
    named: dict[str, Step] = {}


class Planned(Event, tag="test.planned", kw_only=True):
    urgent: Annotated[bool, Since(2)] = False
    plan: Plan | None = None


class Grouped(Event, tag="test.grouped", kw_only=True):
    since_format = 2


def with_step(**fields):
    return Planned(plan=Plan(steps=(Step(), Step(**fields))))


@pytest.fixture
def ledger(repo, monkeypatch):
    """A ledger whose reader knows the types above."""
    known = Planned | Grouped
    for kind in EVENT_TYPES.values():
        known |= kind
    monkeypatch.setattr(chain, "_decoder", lambda kind="": msgspec.json.Decoder(known).decode)
    return repo.ledger


def format_of(ledger, at=None):
    return ledger.read(lambda state: state.ledger().format, at)


@pytest.mark.parametrize(
    ("event", "needed"),
    [
        (RunEnded(run="rn-1", reason="finished"), 1),
        (Grouped(), 2),
        (Planned(), 1),
        (Planned(urgent=True), 2),
        (with_step(note="an older version may ignore this"), 1),
        (with_step(secrets=("a",)), 2),
        (with_step(labels={"a": "b"}), 2),
        (with_step(mode="warn"), 1),
        (with_step(mode="strict"), 2),
        (with_step(mode="strict", limit=0), 3),
        (Planned(plan=Plan(named={"last": Step(mode="strict")})), 2),
    ],
)
def test_the_format_that_an_event_needs(event, needed):
    assert format_needed([event]) == needed


def test_a_ledger_that_uses_nothing_new_stays_in_format_1(repo, ledger):
    repo.add()
    ledger.transact(lambda state: [with_step(mode="warn", secrets=[])])
    assert format_of(ledger) == 1
    assert repo.events("ledger.upgraded") == []


def test_the_upgrade_starts_the_first_command_that_needs_it(repo, ledger):
    stored = ledger.transact(lambda state: [Planned(), Grouped()])
    _, upgraded, first, second = repo.events()
    assert upgraded["type"] == "ledger.upgraded"
    assert upgraded["txn_end"] == second["seq"]
    assert [event.seq for event in stored] == [first["seq"], second["seq"]]
    assert format_of(ledger) == 2
    assert format_of(ledger, at=1) == 1


def test_the_format_is_raised_and_announced_once(repo, ledger):
    heard = []
    ledger.on_upgrade = heard.append
    ledger.transact(lambda state: [Grouped()])
    ledger.rebuild()
    ledger.transact(lambda state: [Planned(urgent=True)])
    assert heard == [2]
    assert len(repo.events("ledger.upgraded")) == 1


def test_an_upgrade_is_logged_if_nobody_listens(ledger, caplog):
    ledger.transact(lambda state: [Grouped()])
    assert "now format 2" in caplog.text


def test_a_refused_command_raises_nothing(ledger):
    with pytest.raises(charter.BadInput):
        ledger.transact(lambda state: [Grouped(), RunEnded(run=None, reason="")])
    assert format_of(ledger) == 1


def test_a_format_that_this_version_could_not_read_is_never_written(ledger):
    with pytest.raises(AssertionError, match="NEWEST_FORMAT"):
        ledger.transact(lambda state: [with_step(limit=1)])
    assert format_of(ledger) == 1


def test_a_plain_packets_receipt_stays_in_format_1(repo, tmp_path):
    packet = repo.add()
    repo.ledger.transact(lambda state: [LedgerUpgraded(format=NEWEST_FORMAT)])
    assert charter.receipt(repo.ledger, packet, tmp_path / "receipt").format == 1


def test_sql_columns_follow_the_types():
    step = {
        "note": "VARCHAR",
        "secrets": ["VARCHAR"],
        "labels": "MAP(VARCHAR, VARCHAR)",
        "mode": "VARCHAR",
        "limit": "BIGINT",
    }
    assert columns_of([Planned])["plan"]["steps"] == [step]


def test_a_field_name_has_one_type_across_all_events():
    class Clashing(Event, tag="test.clashing", kw_only=True):
        reason: int

    with pytest.raises(TypeError, match="reason"):
        columns_of([*EVENT_TYPES.values(), Clashing])
