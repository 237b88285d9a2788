"""Passwords, and the roles that the manual describes."""

import re
from pathlib import Path

import psycopg
import pytest

import charter
from charter.events.postgres.connection import parse_address
from tests.postgres.hosts import Team
from tests.postgres.servers import schema_of

PASSWORD, ENCODED = "s3cr:et/p@ss\\word", "s3cr%3Aet%2Fp%40ss%5Cword"
MANUAL = Path(__file__).parents[2] / "docs" / "team.md"


@pytest.fixture(scope="module")
def shared(server, tmp_path_factory):
    """A team whose database is set up by the manual's own statements."""
    before, after = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[:2]
    for statement in filter(str.strip, before.split(";")):
        server.sql(statement)
    for role in ("charter_owner", "charter_writer", "charter_auditor"):
        server.sql(f"ALTER ROLE {role} PASSWORD '{PASSWORD}'")
    with Team(tmp_path_factory.mktemp("roles"), server.url("charter", user=f"charter_owner:{ENCODED}")) as team:
        server.sql(after, database="charter")
        team.url_as = lambda role: server.url("charter", user=role)
        yield team


def join_as(team, role):
    host = team.clone()
    charter.set_remote(team.url_as(f"{role}:{ENCODED}"), host.path)
    return host


def test_a_writer_works_but_cannot_change_history(shared):
    host = join_as(shared, "charter_writer")
    host.add("Work")
    assert charter.run(host.ledger, agent_command="echo 1 > made", worktree=True).ok
    with psycopg.connect(shared.url_as("charter_writer"), password=PASSWORD, autocommit=True) as db:
        db.execute(f"SET search_path = {schema_of(shared.url)}")
        for change in ("UPDATE events SET line = ''", "DELETE FROM events", "TRUNCATE events", "DELETE FROM head"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(change)

    blob, seq = host.ledger.put("leak"), host.ledger.position().seq
    with pytest.raises(charter.CharterError, match="permission denied for table blobs"):
        charter.redact(host.ledger, blob, reason="not a writer's to do")
    assert (host.ledger.position().seq, shared.first.ledger.text(blob)) == (seq, "leak")
    assert charter.redact(shared.first.ledger, blob, reason="the owner may").seq == seq + 1


def test_an_auditor_reads_everything_and_writes_nothing(shared, tmp_path):
    shared.first.add("Long. " * 2000)
    host = join_as(shared, "charter_auditor")
    [(text,)] = charter.sql(host.ledger, "select blob_text(work_blob) from packets where work_blob is not null")
    assert text.count("Long.") == 2000
    assert charter.verify(host.ledger).hash == shared.first.ledger.position().hash.decode()
    assert charter.export_ledger(host.ledger, tmp_path / "backup").new_blobs
    with pytest.raises(charter.CharterError) as raised:
        host.add("No")
    assert raised.value.code == "remote_denied"


def test_a_password_in_the_url_is_kept_away_from_the_project(shared):
    host = shared.clone()
    said = host.run("remote", "set", shared.url_as(f"charter_writer:{ENCODED}"))
    kept = Path(re.search(r"kept in (\S+),", said.stdout)[1])
    assert kept.stat().st_mode & 0o777 == 0o600 and not kept.is_relative_to(host.path)
    host.add("It still connects")
    assert "s3cr" not in said.stdout + said.stderr
    assert not [path for path in host.path.rglob("*") if path.is_file() and b"s3cr" in path.read_bytes()]
    charter.unset_remote(host.path)
    assert not kept.exists()


@pytest.mark.parametrize("in_url", [True, False])
def test_agents_and_checks_get_no_credentials_yet_can_read(shared, monkeypatch, tmp_path, in_url):
    host, with_password = shared.clone(), shared.url_as(f"charter_writer:{ENCODED}")
    monkeypatch.setenv("CHARTER_REMOTE", with_password if in_url else shared.url_as("charter_writer"))
    monkeypatch.setenv("DATABASE_URL", with_password)
    monkeypatch.setenv("PGPASSWORD", "unused" if in_url else PASSWORD)
    monkeypatch.setenv("PGTZ", "UTC")
    packet = host.add("Look around", test_command=f"env > {tmp_path}/check")
    command = f"env > {tmp_path}/agent; charter show {packet} 2>&1 | tee {tmp_path}/shown > {packet}"
    assert charter.run(host.ledger, packet, agent_command=command, worktree=True).ok
    for name in ("agent", "check"):
        seen = (tmp_path / name).read_text()
        assert "PGTZ=UTC" in seen and not re.search("s3cr|PGPASS|CHARTER_REMOTE|DATABASE_URL", seen)
    assert "Look around" in (shown := (tmp_path / "shown").read_text()) and "Cannot reach" not in shown


def test_a_wrong_password_is_named_but_not_repeated(shared):
    with pytest.raises(charter.CharterError, match="password authentication failed") as raised:
        charter.set_remote(shared.url_as("charter_writer:hunter2"), shared.clone().path)
    assert "hunter2" not in raised.value.message


@pytest.mark.parametrize(
    "text",
    [
        "host=db password=hunter2",
        "mysql://u:hunter2@db/x",
        "postgresql://u:a@hunter2@db/x",
        "postgresql://u:a/hunter2@db/x",
        "postgresql://db?password=a@hunter2",
        "postgresql://u:hunter2",
        "postgresql://u:hunter2%@db/x",
        "postgresql://db/x?pasword=hunter2",
        "postgresql://db/x?sslpassword=hunter2",
        'postgresql://u:hunter2@db/x?ledger=a";b',
        "postgresql://u:hunter2@db/x?ledger=",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(text):
    with pytest.raises(charter.BadInput) as raised:
        parse_address(text)
    assert "hunter2" not in raised.value.message + raised.value.hint


@pytest.mark.parametrize(
    ("text", "url", "schema"),
    [
        (" POSTGRES://u:hunter2@a:1,b:2/x\n", "postgres://u@a:1,b:2/x", "charter"),
        ("postgresql://[::1]/x?password=hunter2&ledger=Web", "postgresql://[::1]/x?ledger=Web", "charter_web"),
        ("postgresql://:hunter2@/x?service=team", "postgresql:///x?service=team", "charter"),
    ],
)
def test_a_url_loses_only_its_password(text, url, schema):
    address = parse_address(text)
    assert (address.url, address.schema, address.password) == (url, schema, "hunter2")
    assert "hunter2" not in repr(address)
