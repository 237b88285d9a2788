"""Streams never raise, and hold little, whatever arrives."""

import copy
import json
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from charter.runners.base import Outcome
from charter.runners.preset import MAX_FINAL_BYTES
from tests.runners.reading import PRESETS, TRANSCRIPTS, outcome, runner

EVENTS = {
    client: [json.loads(line) for path in sorted(TRANSCRIPTS.glob(f"{client}/*.jsonl")) for line in path.open("rb")]
    for client in PRESETS
}
ODD_VALUES = [None, True, -1, 2**64 - 1, 1e308, 0.5, "", "x", "\ud800", [], [None, 1], {}, {"text": 1}]


def assert_storable(result):
    assert msgspec.json.decode(msgspec.json.encode(result), type=Outcome) == result
    assert all(0 <= (number or 0) < 2**63 for number in msgspec.structs.astuple(result.usage)[:5])


def paths(value, path=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from paths(item, (*path, key))


def replaced(event, path, value):
    changed = copy.copy(event)
    changed[path[0]] = replaced(event[path[0]], path[1:], value) if path[1:] else value
    return changed


@pytest.mark.parametrize("client", PRESETS)
def test_every_field_of_every_kind_of_event_may_hold_anything(client):
    preset = runner(client)
    for event in {tuple(paths(event)): event for event in EVENTS[client]}.values():
        for path in paths(event):
            stream = preset.stream()
            for value in ODD_VALUES:
                stream.feed(json.dumps(replaced(event, path, value)).encode()).encode()
            assert_storable(stream.finish(1, ""))


@pytest.mark.parametrize("client", PRESETS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.data())
def test_events_in_any_order_cut_anywhere_among_any_bytes(client, data):
    events = st.integers(0, len(EVENTS[client]) - 1).map(lambda index: json.dumps(EVENTS[client][index]).encode())
    cut = st.builds(lambda line, length: line[:length], events, st.integers(0, 300))
    stdout = b"\n".join(data.draw(st.lists(events | cut | st.binary(max_size=20), max_size=8)))
    ending = data.draw(st.none() | st.integers(-15, 255)), data.draw(st.text("Error: 429\n\x1b[é😀", max_size=20))
    assert_storable(outcome(client, stdout, *ending))
    assert_storable(outcome("plain", stdout, *ending))


@pytest.mark.parametrize("name", [*PRESETS, "plain"])
@pytest.mark.parametrize("depth", [1000, 100_000])
def test_deep_nesting(name, depth):
    assert outcome(name, b"[" * depth + b"]" * depth).fault is None


@pytest.mark.parametrize("name", [*PRESETS, "plain"])
def test_memory_does_not_grow_with_output(name):
    long = "é" * 20_000
    events = EVENTS.get(name, EVENTS["gemini"])
    lines = [
        json.dumps(replaced(event, path, long + " NUMBER"), ensure_ascii=False).encode()
        for event in {tuple(paths(event)): event for event in events}.values()
        for path in paths(event)
        if path[-1] in ("content", "text", "message", "command", "tool_id", "tool_call_id", "tool_name", "result")
    ]
    stream = runner(name).stream()
    tracemalloc.start()
    try:
        for number in range(600):  # 48 MB
            stream.feed(lines[number % len(lines)].replace(b"NUMBER", b"%d" % number))
            stream.feed(long.encode())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * MAX_FINAL_BYTES


def test_the_final_message_of_long_text_is_its_end():
    final = outcome("plain", b"start\n" + (b"x" * 999 + b"\n") * 3000 + b"the end\n").final_message
    assert len(final) == MAX_FINAL_BYTES
    assert final.endswith("x\nthe end\n")
