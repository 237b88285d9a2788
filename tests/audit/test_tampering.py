"""Any change to the stored lines is caught, at its own file, line and seq."""

import shutil
from itertools import combinations

import pytest

import charter
from charter.events import log
from tests.audit.scenes import finished, first_segment
from tests.support import Repo


@pytest.fixture
def small(tmp_path):
    """Six lines in four commands, outside git so that each of thousands of checks starts no process."""
    repo = Repo.create(tmp_path / "plain", git=False)
    repo.add("Grüße")
    charter.add_many(repo.ledger, [{"instruction": word} for word in "abc"])
    repo.add("last")
    yield repo
    repo.close()


def damage(repo):
    with pytest.raises(charter.LedgerDamaged) as caught:
        charter.verify(repo.ledger)
    return caught.value


def test_every_single_byte_change_is_caught_at_its_line(small):
    path = first_segment(small.directory)
    original = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate(original):
            file.seek(offset)
            file.write(bytes([byte ^ 1 << offset % 8]))
            with pytest.raises(charter.LedgerDamaged) as caught:
                list(small.ledger.log.segments.read())  # the pass that `verify` makes first
            found = damage(small) if offset % 50 == 0 else caught.value
            line = original.count(b"\n", 0, offset) + 1
            assert (found.file, found.line, found.seq) == ("events/000000000001.jsonl", line, line), offset
            file.seek(offset)
            file.write(bytes([byte]))
    assert charter.verify(small.ledger).seq == 6


def rearrangements(lines):
    count = len(lines)
    for at in range(count):
        yield f"drop {at}", lines[:at] + lines[at + 1 :]
        for to in range(count + 1):
            yield f"repeat {at} at {to}", [*lines[:to], lines[at], *lines[to:]]
    for a, b in combinations(range(count), 2):
        yield f"swap {a} and {b}", [*lines[:a], lines[b], *lines[a + 1 : b], lines[a], *lines[b + 1 :]]


def test_every_dropped_swapped_or_repeated_line_is_caught_where_the_log_first_differs(small):
    path = first_segment(small.directory)
    lines = path.read_bytes().splitlines(keepends=True)
    for name, changed in rearrangements(lines):
        path.write_bytes(b"".join(changed))
        same = next((n for n, pair in enumerate(zip(lines, changed, strict=False)) if len(set(pair)) > 1), None)
        assert damage(small).line == (min(len(lines), len(changed)) if same is None else same) + 1, name


def test_every_cut_is_caught(small):
    path = first_segment(small.directory)
    original = path.read_bytes()
    for size in range(0, len(original), 37):
        path.write_bytes(original[:size])
        assert damage(small).seq == original.count(b"\n", 0, size) + 1


def test_an_unfinished_tail_is_noted_and_left_alone(small):
    path = first_segment(small.directory)
    torn = path.read_bytes() + b'{"type":"packet.cre'
    path.write_bytes(torn)
    assert charter.verify(small.ledger).notes == ["Ignored 19 bytes of an unfinished command after seq 6."]
    assert path.read_bytes() == torn


def test_a_missing_head_is_noted(small):
    (small.directory / "head").unlink()
    assert "`head` is missing" in charter.verify(small.ledger).notes[0]


def test_damage_is_placed_in_its_own_segment(repo, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1000)
    finished(repo.ledger)
    repo.add()
    files = sorted((repo.directory / "events").iterdir())
    assert len(files) >= 3
    assert charter.verify(repo.ledger).seq == 13
    original = files[1].read_bytes()
    first, second, *others = original.splitlines(keepends=True)
    files[1].write_bytes(b"".join([first, second.replace(b"charter", b"chartex"), *others]))
    found, first_seq = damage(repo), int(files[1].stem)
    assert (found.file, found.line, found.seq) == (f"events/{files[1].name}", 2, first_seq + 1)
    files[1].unlink()
    assert damage(repo).seq == first_seq
    files[1].write_bytes(original)
    shutil.copy(files[1], files[1].with_name(stray := f"{first_seq + 1:012d}.jsonl"))
    assert damage(repo).file == f"events/{stray}"


def test_the_command_names_the_place_and_exits_4(repo):
    finished(repo.ledger)
    path = first_segment(repo.directory)
    path.write_bytes(path.read_bytes().replace(b"a greeting", b"a farewell"))
    assert "events/000000000001.jsonl, line 2 (seq 2)" in repo.run("verify", status=4).stderr
    assert repo.json("verify", status=4)["error"]["code"] == "ledger_damaged"
