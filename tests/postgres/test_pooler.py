"""A shared ledger behind a real PgBouncer."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

from charter.events.errors import CharterError
from charter.events.postgres.connection import ServerLink, parse_address
from tests.postgres.hosts import Team
from tests.postgres.servers import ADMIN, HOST, free_port
from tests.support import need, wait_until


@contextmanager
def pgbouncer(server, folder, mode, round_robin=0):
    """Yields its port."""
    program, port = shutil.which("/usr/sbin/pgbouncer") or need("pgbouncer"), free_port()
    settings, log = server.folder / "pgbouncer.ini", folder / "pgbouncer.log"
    settings.write_text(
        f"[databases]\npostgres = host={HOST} port={server.port} user={ADMIN}\n"
        f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = {mode}\nserver_round_robin = {round_robin}\n"
    )
    settings.chmod(0o644)
    as_user = ["--user", "nobody"] if os.getuid() == 0 else []
    with log.open("w") as output, subprocess.Popen([program, *as_user, settings], stderr=output) as process:
        try:
            wait_until(lambda: "process up" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield port
        finally:
            process.kill()


@pytest.mark.parametrize(("mode", "round_robin"), [("transaction", 0), ("transaction", 1), ("statement", 0)])
def test_a_pooler_that_shares_sessions_is_refused_by_name(server, tmp_path, mode, round_robin):
    with pgbouncer(server, tmp_path, mode, round_robin) as port:
        if round_robin:  # so that it has two sessions to take turns with
            with psycopg.connect(server.url(port=port)) as one, psycopg.connect(server.url(port=port)) as two:
                one.execute("SELECT 1")
                two.execute("SELECT 1")
        link = ServerLink(parse_address(server.new_ledger(port=port)))
        with pytest.raises(CharterError, match="PgBouncer"), link.open():
            pass

        with psycopg.connect(server.url(port=port), autocommit=True) as db:
            assert "charter" not in db.execute("SHOW search_path").fetchone()[0]


def test_a_pooler_in_session_mode_works(server, tmp_path):
    with pgbouncer(server, tmp_path, "session") as port, Team(tmp_path, server.new_ledger(port=port)) as team:
        packet = team.first.add("Pooled work")
        assert team.join().packet(packet).instruction == "Pooled work"
