import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import duckdb
import pytest

import charter
from charter.analysis import cache
from charter.analysis.connection import connect_for
from tests.support import CHARTER, Repo, need

pytestmark = pytest.mark.usefixtures("small_segments")


def grow(repo, commands, size=12):
    """Each command is a little over the 5,000 bytes that make a part."""
    for _ in range(commands):
        charter.add_many(repo.ledger, [{"instruction": "Do the work"}] * size)


def parts(repo):
    return sorted((repo.directory / "cache" / "sql").glob("*"))


def assert_sql_reads_the_log(repo):
    logged = [(event["seq"], event["hash"]) for event in repo.events()]
    assert list(charter.sql(repo.ledger, "SELECT seq, data->>'hash' FROM events")) == logged


def test_closed_segments_are_cached_once(repo):
    grow(repo, 20)
    assert_sql_reads_the_log(repo)
    before = {path: path.stat().st_ino for path in parts(repo)}
    assert len(before) == len(repo.ledger.log.segments.all()) == 3
    repo.add()
    assert_sql_reads_the_log(repo)
    assert {path: path.stat().st_ino for path in parts(repo)} == before


def test_parts_are_merged_and_an_open_connection_outlives_that(repo, monkeypatch):
    monkeypatch.setattr(cache, "MAX_PARTS", 2)
    grow(repo, 1)
    with connect_for(repo.ledger, "packets") as early:
        for _ in range(10):
            grow(repo, 1)
            used = cache.parts_for(repo.ledger, repo.ledger.position())
            assert len(used) <= len(repo.ledger.log.segments.all()) + 2
        assert early.execute("SELECT count(instruction) FROM packets").fetchall() == [(12,)]
    assert used[0].end.seq + 1 == repo.ledger.log.segments.all()[1]
    assert_sql_reads_the_log(repo)

    for path in parts(repo):
        os.utime(path, (0, 0))
    grow(repo, 1)
    assert [part.path for part in cache.parts_for(repo.ledger, repo.ledger.position())] == parts(repo)


def test_the_cache_of_another_history_is_not_used(repo, tmp_path):
    other = Repo.create(tmp_path / "other")
    grow(other, 2)
    assert_sql_reads_the_log(other)
    grow(repo, 2)
    shutil.copytree(other.directory / "cache" / "sql", repo.directory / "cache" / "sql")
    other.close()
    assert_sql_reads_the_log(repo)


@pytest.mark.parametrize("harm", [lambda b: b[:100], lambda b: bytes(len(b)), lambda b: b[:4] + bytes(400) + b[404:]])
def test_a_corrupt_part_is_written_again(repo, harm):
    grow(repo, 2)
    cache.parts_for(repo.ledger, repo.ledger.position())
    [path] = parts(repo)
    path.write_bytes(harm(path.read_bytes()))
    assert_sql_reads_the_log(repo)


def test_with_nowhere_to_cache_the_log_itself_is_read(repo, monkeypatch):
    monkeypatch.setattr("charter.analysis.connection.BATCH_BYTES", 20_000)
    grow(repo, 12)
    (repo.directory / "cache" / "sql").write_text("in the way")
    assert_sql_reads_the_log(repo)


@pytest.mark.parametrize(
    "change",
    [
        "SELECT * REPLACE (if(seq = 5, 'DONE', phase) AS phase) FROM part",
        "SELECT * REPLACE (if(seq = 5, replace(data, 'work', 'walk'), data) AS data) FROM part",
        "FROM part WHERE seq <> 5",
        "FROM part WHERE seq < 5",
    ],
)
def test_a_forged_part_is_found_and_dropped(repo, change):
    grow(repo, 2)
    cache.parts_for(repo.ledger, repo.ledger.position())
    [path] = parts(repo)
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE part AS FROM '{path}'; COPY ({change}) TO '{path}'")
    start, _, checksum = path.name.rsplit("-", 2)
    forged = path.rename(path.with_name(f"{start}-{path.stat().st_size}-{checksum}"))
    assert cache.check_cache(repo.ledger) == [cache.Mismatch(forged, 5)]
    cache.drop_cache(repo.ledger)
    assert parts(repo) == []


@pytest.mark.parametrize("tail_bytes", [0, 1 << 30], ids=["cached", "not cached"])
def test_an_older_format_is_read_as_todays(tmp_path, monkeypatch, tail_bytes):
    monkeypatch.setattr(cache, "TAIL_BYTES", tail_bytes)
    shutil.copytree(Path(__file__).parents[1] / "compatibility" / "format-2" / "ledger", tmp_path / "old")
    with charter.open(tmp_path / "old") as ledger:
        stored = b"".join(line for command in ledger.log.segments.read() for line in command.lines)
        [(proofs,)] = charter.sql(ledger, "SELECT count(*) FROM checks WHERE purpose = 'proof'")
        assert proofs == stored.count(b'"question":"proof"') > 0
        assert cache.check_cache(ledger) == []


def test_an_unfinished_command_is_left_out(repo):
    grow(repo, 1)
    head, segment = (repo.directory / "head").read_bytes(), repo.directory / "events" / "000000000001.jsonl"
    grow(repo, 1)
    repo.close()
    (repo.directory / "head").write_bytes(head)
    segment.write_bytes(segment.read_bytes()[:-30])
    assert list(charter.sql(repo.ledger, "SELECT count(*) FROM packets")) == [(12,)]


def test_damage_is_named_and_never_cached(repo):
    grow(repo, 2)
    segment = repo.directory / "events" / "000000000001.jsonl"
    segment.write_bytes(segment.read_bytes().replace(b"Do the work", b"Do the walk", 1))
    with pytest.raises(charter.LedgerDamaged, match="line 2"):
        charter.sql(repo.ledger, "FROM events")
    assert parts(repo) == []


@pytest.mark.parametrize("harm", [lambda lines: lines[:-1], lambda lines: lines[1:], lambda lines: []])
def test_lines_missing_from_a_closed_segment_are_damage(repo, harm):
    grow(repo, 20)
    repo.close()
    segment = Path(repo.ledger.log.segments.path(repo.ledger.log.segments.all()[1]))
    segment.write_bytes(b"".join(harm(segment.read_bytes().splitlines(keepends=True))))
    with pytest.raises(charter.LedgerDamaged):
        charter.sql(repo.ledger, "FROM events")


def test_filling_the_cache_reports_progress_from_start_to_end(repo, monkeypatch):
    monkeypatch.setattr("charter.analysis.connection.SLOW_EVENTS", 0)
    grow(repo, 20)
    reached = []
    charter.prepare_sql(repo.ledger, progress=reached.append)
    ends = [first - 1 for first in repo.ledger.log.segments.all()]
    assert list(dict.fromkeys(reached)) == [*ends, repo.ledger.position().seq]


def test_queries_during_writes_see_whole_commands(repo):
    stop = threading.Event()

    def write():
        with charter.open(repo.path) as ledger:
            while not stop.wait(0.02):
                charter.add_many(ledger, [{"instruction": "Do the work"}] * 7)

    writer, counts = threading.Thread(target=write), []
    writer.start()
    try:
        while len(set(counts)) < 3:
            [(count, last)] = charter.sql(repo.ledger, "SELECT count(*), max(seq) FROM events")
            assert count == last
            assert count % 7 == 1
            counts.append(count)
    finally:
        stop.set()
        writer.join()
    assert counts == sorted(counts)


@pytest.mark.parametrize("name", ["it's [a] * 日本 ?", "type=x/seq=1"])
def test_any_folder_name_will_do(tmp_path, name):
    repo = Repo.create(tmp_path / name, git=False)
    grow(repo, 2)
    assert_sql_reads_the_log(repo)
    assert len(parts(repo)) == 1
    repo.close()


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_copy_answers_a_user_who_is_not_root(repo, has_home):
    grow(repo, 9)
    repo.close()
    # As root, become nobody, who may still read the code wherever it is installed.
    caps = "+dac_read_search"
    nobody = ["--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={caps}", f"--ambient-caps={caps}"]
    prefix = [need("setpriv"), *nobody] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        shutil.copytree(repo.directory, top / "copy")
        subprocess.run(["chmod", "-R", "a+rX,a-w", top], check=True)
        top.chmod(0o777 if has_home else 0o555)
        env = {**os.environ, "CHARTER_DIR": str(top / "copy"), "HOME": name, "XDG_CACHE_HOME": str(top / "cache")}
        command = [*prefix, CHARTER, "sql", "--format", "csv", "SELECT count(*) AS n FROM packets"]
        done = subprocess.run(command, cwd=top, env=env, capture_output=True, text=True, timeout=60)
        assert (done.stdout, done.stderr) == ("n\n108\n", "")
        assert not list((top / "copy").rglob("*.parquet"))
        assert bool(list(top.rglob("*.parquet"))) == has_home
