"""DuckDB takes a path for a pattern, which may fit another project's log."""

import shutil

import pytest

import charter
from charter.events import log
from tests.support import Repo


@pytest.mark.parametrize("name", ["app[1]", "app?", "app*"])
def test_sql_reads_only_its_own_segments(tmp_path, monkeypatch, name):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    for folder in ("app1", name):
        with Repo.create(tmp_path / folder, git=False).ledger as ledger:
            charter.add(ledger, folder)
            charter.add(ledger, folder)
    with charter.open(tmp_path / name) as ledger:
        assert list(charter.sql(ledger, "select instruction from packets")) == [(name,), (name,)]


@pytest.mark.parametrize("name", ["app[1]", "app?", "app*"])
def test_sql_reads_only_its_own_cache_beside_a_copy_of_it(tmp_path, monkeypatch, name):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    with Repo.create(tmp_path / name, git=False).ledger as ledger:
        charter.add(ledger, "First")
        charter.add(ledger, "Second")
        charter.sql(ledger, "from packets").close()
        shutil.copytree(tmp_path / name, tmp_path / "app1")
        assert list((tmp_path / "app1").rglob("*.parquet"))
        assert list(charter.sql(ledger, "select instruction from packets")) == [("First",), ("Second",)]
