"""The clock jumps a year ahead, once."""

from datetime import UTC, datetime, timedelta

import pytest

import charter
from charter.events import envelope, log
from charter.events.envelope import timestamp
from tests.harness.scripts import run


@pytest.fixture
def future(repo, monkeypatch):
    moment = timestamp(datetime.now(UTC) + timedelta(days=365))
    with monkeypatch.context() as patch:
        patch.setattr(log, "timestamp", lambda: moment)
        charter.cancel(repo.ledger, repo.add("Written by a wrong clock"))
    return moment


# spec: log#lines
def test_a_sound_clock_is_not_recorded_twice(repo):
    repo.add()
    assert "clock_at" not in repo.events()[-1]


# spec: log#lines
def test_ts_stands_still_and_the_clock_is_recorded_beside_it(repo, future):
    assert "the log has already reached" in repo.run("add", "Later").stderr
    assert repo.events()[-1]["ts"] == future
    assert repo.events()[-1]["clock_at"] <= timestamp()
    assert repo.events("ledger.upgraded") == []
    assert charter.verify(repo.ledger).ok


def test_ages_and_durations_go_by_the_clock(repo, future):
    packet = repo.add()
    run(repo, "sleep 0.1; touch new", packet)
    request = charter.get_request(repo.ledger, repo.packet(packet).requests[0])
    assert repo.packet(packet).created_at < repo.packet(packet).updated_at <= timestamp()
    assert request.started_at < request.ended_at <= timestamp()
    lasted = "select duration_seconds >= 0.1 from phases where phase = 'EXECUTING'"
    ordered = "select created_at < updated_at and updated_at <= now() from packets where phase = 'DONE'"
    for query in (lasted, ordered, "select started_at < ended_at from requests"):
        assert list(charter.sql(repo.ledger, query)) == [(True,)]


class OwnDatetime(datetime):
    """As pandas, pendulum and freezegun have."""


def test_a_moment_may_be_of_a_subclass_of_datetime(repo):
    assert repo.ledger.position(OwnDatetime.now()).seq == 1


def test_the_clock_may_be_of_a_subclass_of_datetime(repo, monkeypatch):
    monkeypatch.setattr(envelope, "datetime", OwnDatetime)
    assert repo.packet(repo.add()).created_at <= timestamp()
