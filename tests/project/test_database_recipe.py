"""The manual's check for PostgreSQL, as written, on a server of this test's own."""

import re
import shlex
import sys
from pathlib import Path

import charter
from tests.postgres.servers import ADMIN, HOST, Server, programs
from tests.support import missing, need

MANUAL = (Path(__file__).parents[2] / "docs/detect.md").read_text()
[RECIPE] = [each for each in re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL) if "createdb" in each]

# The stand-in for Alembic fails on a database that an earlier run has migrated.
PROJECT = {
    "charter.toml": RECIPE,
    ".venv/bin/alembic": '#!/bin/sh\nexec psql -v ON_ERROR_STOP=1 -q "$DATABASE_URL" -f schema.sql\n',
    ".venv/bin/python": f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@" -p no:cacheprovider\n',
    "schema.sql": "CREATE TABLE items (name text);\n",
    "test_items.py": (
        "import os, subprocess\n\n"
        "def can_read(column):\n"
        "    query = f'SELECT {column} FROM items'\n"
        "    return subprocess.run(['psql', os.environ['DATABASE_URL'], '-c', query]).returncode == 0\n\n"
        "def test_name():\n    assert can_read('name')\n"
    ),
}
MIGRATION = """
echo 'ALTER TABLE items ADD price int;' >> schema.sql
printf "\\ndef test_price():\\n    assert can_read('price')\\n" >> test_items.py
"""


def test_a_migration_is_proven_and_no_database_is_left(repo, monkeypatch):
    need("createdb")
    programs() or missing("PostgreSQL is not installed")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.write(PROJECT)
    for program in (repo.path / ".venv/bin").iterdir():
        program.chmod(0o755)
    repo.commit({})
    with Server(fsync="off") as server:
        for name, value in {"PGHOST": HOST, "PGPORT": server.port, "PGUSER": ADMIN}.items():
            monkeypatch.setenv(name, str(value))
        packet = repo.add()
        charter.run(repo.ledger, agent_command=MIGRATION)
        assert server.sql("SELECT datname FROM pg_database WHERE datname LIKE 'check%'") == []
    done = repo.json("show", packet)
    assert (done["phase"], done["verified"], done["proof"]) == ("DONE", True, "own_test")
