import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from charter.runners.faults import MAX_WAIT, classify, reset_time

NOW = datetime(2026, 12, 25, 10, 0, 20, tzinfo=UTC)  # a Friday
ZONES = ["UTC", "Europe/Vilnius", "America/Los_Angeles", "Asia/Kolkata", "America/Argentina/Salta", "Etc/GMT+5"]


@pytest.fixture
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("You've hit your limit · resets 5pm (Europe/Vilnius)", "2026-12-25 15:00"),
        ("resets 9:30am (Europe/Vilnius)", "2026-12-26 07:30"),
        ("resets 12am (UTC)", "2026-12-26 00:00"),
        ("resets 12pm (UTC)", "2026-12-25 12:00"),
        ("Your limit will reset at 17:45 UTC.", "2026-12-25 17:45"),
        ("resets Jan 2, 5pm (Europe/Vilnius)", "2027-01-02 15:00"),
        ("resets Dec 27 at 5:30pm (UTC)", "2026-12-27 17:30"),
        ("resets Mon 12:00am (UTC)", "2026-12-28 00:00"),
        ("resets tomorrow at 11am (UTC)", "2026-12-26 11:00"),
        ("or try again at 5:41 PM.", "2026-12-25 22:41"),
        ("or try again at Dec 28th, 2026 5:41\u202fPM.", "2026-12-28 22:41"),
        ("Try again in 2 days 3 hours and 5 minutes.", "2026-12-27 13:05:20"),
        ("Please retry in 30.5s.", "2026-12-25 10:00:50.5"),
        ("Please try again in 250ms.", "2026-12-25 10:00:20.25"),
        ("Your quota will reset after 2h3m10s.", "2026-12-25 12:03:30"),
        ("Claude AI usage limit reached|1798210800", "2026-12-25 15:00"),
        ("resets at 2026-12-26T01:00:00+02:00.", "2026-12-25 23:00"),
        ("resets 10am (UTC)", None),  # just now, not tomorrow
        ("resets 5pm (Mars/Olympus)", None),
        ("resets 5pm (Europe)", None),
        ("resets 25:61", None),
        ("resets Feb 30, 5pm", None),
        ("resets Dec 20, 5pm", None),
        ("try again in 999999999 days", None),
        ("retry 3 of 5", None),
        ("try again later", None),
    ],
)
def test_a_stated_reset(message, expected, in_new_york):
    assert reset_time(message, NOW) == (expected and datetime.fromisoformat(expected).replace(tzinfo=UTC))


def test_local_time_follows_a_change_of_the_clocks(in_new_york):
    eve = datetime(2027, 3, 13, 20, tzinfo=UTC)
    assert reset_time("try again at 9:00 AM", eve) == datetime(2027, 3, 14, 13, tzinfo=UTC)


def test_a_quota_with_a_reset_is_a_limit_and_one_without_needs_a_person():
    quota = "You exceeded your current quota, please check your plan and billing details."
    assert classify(quota, 429).kind == "auth"
    assert classify(f"{quota} Please retry in 30s.", 429).kind == "limit"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.datetimes(datetime(2026, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),
    st.integers(2, 30 * 24 * 60),
    st.sampled_from(ZONES),
)
def test_a_time_written_as_a_client_writes_it_reads_back(now, minutes, zone):
    moment = now.replace(second=0, microsecond=0) + timedelta(minutes=minutes)
    local = moment.astimezone(ZoneInfo(zone))
    day = local.strftime("%b %d, ") if minutes > 22 * 60 else ""
    read = reset_time(f"resets {day}{local:%I:%M%p} ({zone})", now)
    if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():  # not an hour that happens twice
        assert read == moment


WORDS = ["resets ", "try again ", "at ", "in ", "Dec ", "Mon ", "pm", "am", ":", " (", ")", "UTC", "/", "h", "-", "T"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS) | st.integers(0, 99).map(str) | st.text(max_size=4), max_size=8))
def test_any_words_give_nothing_or_a_time_to_come(words):
    moment = reset_time("resets " + "".join(words), NOW)
    assert moment is None or NOW < moment <= NOW + MAX_WAIT
