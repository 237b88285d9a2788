"""What is masked. Each invented token is put together here, so that no scanner takes this file for a leak."""

import json
import os
import random
from base64 import b64encode
from typing import get_args

import pytest
from msgspec import Struct
from msgspec.structs import fields

import charter
from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import FreeText
from charter.events.packets import Comment, PacketCreated, RecordedVerdict, ResultRecorded
from charter.events.work import Work
from charter.masking import Masker, env_files_in, holds_secret, variables_in
from charter.process.capture import Capture

MASKER = Masker([])
GITHUB = "ghp_" + "a1B2" * 9
BODY = b64encode(random.Random(1).randbytes(200)).decode()
KEY_LINES = [BODY[start : start + 64] for start in range(0, len(BODY), 64)]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *KEY_LINES, END, ""])
MASKED_KEY = "\n".join([BEGIN, *["[masked:private_key]"] * len(KEY_LINES), END, ""])


@pytest.mark.parametrize(
    ("token", "name"),
    [
        ("AKIA" + "Q7W2" * 4, "aws_key"),
        ("ya29." + "a1B2c3." * 6 + "d", "google_token"),
        ("ASIA" + "Q7W2" * 4, "aws_key"),
        ("AIza" + "b-9_c" * 7, "google_key"),
        ("ya29." + "a0-B" * 20, "google_token"),
        (GITHUB, "github_token"),
        (GITHUB.replace("ghp", "ghs"), "github_token"),
        ("github_pat_" + "a1B2_" * 16, "github_token"),
        ("glpat-" + "a1B-" * 5, "gitlab_token"),
        ("sk-ant-" + "api03-" + "a1B_" * 23, "anthropic_key"),
        ("sk-" + "a1B2" * 5 + "T3BlbkFJ" + "a1B2" * 5, "openai_key"),
        ("sk-proj-" + "a1B_" * 20, "openai_key"),
        ("xoxb-" + "1234567890-" * 2 + "a1B2" * 6, "slack_token"),
        ("sk_live_" + "a1B2" * 6, "stripe_key"),
        ("npm_" + "a1B2" * 9, "npm_token"),
        ("pypi-AgE" + "a1B-" * 20, "pypi_token"),
    ],
)
@pytest.mark.parametrize("around", ["use {}, then", '"a\\n{}\\n"', "\x1b[31m{}\x1b[0m"])
def test_a_well_known_token_is_masked(token, name, around):
    assert MASKER.mask_text(around.format(token)) == around.format(f"[masked:{name}]")
    assert MASKER.may_change(around.format(token).encode())


def test_an_azure_connection_string_keeps_all_but_its_key():
    assert MASKER.mask_text("AccountKey=" + "aB" * 43 + "==;x") == "AccountKey=[masked:azure_key];x"


def test_an_azure_key_is_masked_though_slashes_cut_it_into_short_words():
    text = "AccountKey=" + "a1B2c3D/" * 10 + "e4F5g6=="
    assert MASKER.mask_text(text) == "AccountKey=[masked:azure_key]"
    assert MASKER.may_change(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "ghp_short, npm_config_registry and AKIA",
        "task-proj-" + "a-long-branch-name-" * 3,
        "task_live_" + "a" * 30,
        f'HEADER = "{BEGIN}"\nreturn\n',
        f"{BEGIN}\n...\n{END}\n{'0' * 40}\n",
        KEY.replace("RSA PRIVATE", "PUBLIC"),
    ],
)
def test_what_only_resembles_a_secret_stays(text):
    assert MASKER.mask_text(text) == text


@pytest.mark.parametrize(
    "spelled",
    [
        str,
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n+"),
        lambda text: text.replace("\n", "\n    "),
        lambda text: text.replace("\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1),
        lambda text: text.removesuffix(END + "\n"),
        lambda text: f"{text}{'0' * 40}\n{text}",
    ],
)
def test_a_private_key_is_masked_line_by_line_however_it_is_spelled(spelled):
    assert MASKER.mask_text(spelled(KEY)) == spelled(MASKED_KEY)


@pytest.mark.parametrize("size", [1, 50, 200])
def test_a_private_key_is_masked_when_it_comes_in_pieces(tmp_path, size):
    capture, data = Capture(tmp_path / "out", MASKER), f"before\n{KEY}{'0' * 40}\nafter\n".encode()
    for start in range(0, len(data), size):
        capture.add(data[start : start + size])
    capture.finish()
    assert capture.path.read_text() == f"before\n{MASKED_KEY}{'0' * 40}\nafter\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A=one two\r\n", "one two"),
        ("  export A = one # why", "one"),
        ("A=one#two", "one#two"),
        ("A='one # \\n'", "one # \\n"),
        ('A="one\\n\\"two\\"" # why', 'one\n"two"'),
        ('A="one\nB=two"', "one\nB=two"),
        ("# B=1\nnot a line\nC\nD=\nA=1", "1"),
    ],
)
def test_a_line_of_an_env_file(text, value):
    assert variables_in(text) == {"A": value}


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        *((name, "s3cr3t-value", "@") for name in ["MYSQL_PWD", "SSHPASS", "DB_PW", "AWS_ACCESSKEY", "APP_KEYS"]),
        *((name, "s3cr3t-value", "@") for name in ["HTTP_AUTHORIZATION", "HASH_SALT", "GCP_CREDS", "ADMIN_JWT"]),
        ("SLACK_WEBHOOK_URL", "https://chat.example.com/services/T1/B2/x9", "@"),
        ("DEPLOY_HOOK", "https://api.example.com/deploy/x9", "@"),
        ("DATABASE_URL", "postgres://app:s3cr3t-value@db/app", "postgres://app:@@db/app"),
        ("DATABASE_URL", "postgres://shopfront:shopfront@db/app", "postgres://shopfront@db/app"),
        ("REMOTE", "https://0123456789abcdefghij@example.com/a.git", "https://@@example.com/a.git"),
        ("FEED_URL", "https://example.com/a?x=1&access_token=s3cr3t-value", "https://example.com/a?x=1&access_token=@"),
        ("CONNECTION", "Server=db;Uid=app;Pwd=s3cr3t-value;", "Server=db;Uid=app;Pwd=@;"),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=s3cr3t-value", "-Xmx1g -Ddb.password=@"),
    ],
)
def test_a_secret_in_a_variable_is_masked_and_withheld(name, value, masked):
    assert Masker([{name: value}]).mask_text(value).replace(f"[masked:{name}]", "@") == masked
    assert holds_secret(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/dev/project"),
        ("ORIGINAL_PWD", os.path.dirname(__file__)),
        ("OLDPWD", "/home/dev/project"),
        ("WEBHOOK_URL", "http://localhost:8000/hook"),
        ("WEBHOOK_EVENTS", "payment.succeeded"),
        ("TOKEN_URL", "https://example.com/oauth/token"),
        ("DB_PASSWORD", "${POSTGRES_PASSWORD}"),
        ("COMPASS_MODE", "magnetic-north"),
    ],
)
def test_an_ordinary_variable_is_not_masked(name, value):
    assert Masker([{name: value}]).mask_text(value) == value


def test_a_webhook_is_masked_by_its_shape():
    start = "https://hooks.slack" + ".com/services/"
    assert MASKER.mask_text(start + "T0123/B0123/" + "a1B2" * 6) == start + "[masked:slack_webhook]"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"a\nb = '{GITHUB}'\n\nswordfish ticket-7", [(2, GITHUB), (4, "swordfish"), (4, "ticket-7")]),
        (f"\n{KEY}", [(3, KEY_LINES[0])]),
        (json.dumps(KEY), [(1, KEY_LINES[0])]),
        ('"one\\nswordfish"', [(1, "swordfish")]),
        ("swordfishes use credentials for 86400000 ms", []),
        ("AKIA" + "IOSFODNN7EXAMPLE", []),
        (BEGIN, []),
    ],
)
def test_the_secrets_that_a_file_holds(text, found):
    variables = {"DB_PASSWORD": "swordfish", "AUTH_PROVIDER": "credentials", "TOKEN_TTL": "86400000"}
    masker = Masker([variables, {"GH_TOKEN": GITHUB, "PRIVATE_KEY": f"{BEGIN}\nanother"}], [r"ticket-\d"])
    assert masker.secrets_in(text.encode()) == [(line, secret.encode()) for line, secret in found]


def test_which_env_files_are_read(tmp_path):
    read = [".env", ".env.local", "api/.env", "packages/web/.env.test"]
    for name in [*read, ".env.example", "a/b/c/.env", "node_modules/x/.env", "api/x/.env/.env", ".envy"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"A={name}")
    os.mkfifo(tmp_path / ".env.pipe")
    assert sorted(each["A"] for each in env_files_in(tmp_path)) == read


def test_text_is_masked_at_any_depth_and_an_id_is_not():
    comment = Comment(text=GITHUB, quote=GITHUB)
    created = PacketCreated(packet=GITHUB, phase="PENDING", invoked_by="a", work=Work(instruction=""))
    created.comments = (comment,)
    verdict = RecordedVerdict(status="done", proof_reason=GITHUB, confirmed_by={GITHUB: GITHUB})
    label = "[masked:github_token]"
    assert MASKER.mask_event(created).comments == (Comment(text=label, quote=label),)
    assert MASKER.mask_event(created).packet == GITHUB
    masked = MASKER.mask_event(ResultRecorded(packet="wp-1", verdict=verdict)).verdict
    assert masked == RecordedVerdict(status="done", proof_reason=label, confirmed_by={label: label})


def hints_within(hint):
    yield hint
    for argument in get_args(hint):
        yield from hints_within(argument)


def plain_strings(record):
    for field in fields(record):
        hints = list(hints_within(field.type))
        if str in hints and FreeText not in hints:
            yield field.name
        for hint in hints:
            if not get_args(hint) and isinstance(hint, type) and issubclass(hint, Struct):
                yield from plain_strings(hint)


def test_every_string_in_an_event_is_text_or_names_something():
    """A new field that fails here needs the type `Text`, unless masking would break what it names."""
    endings = ("_blob", "tree", "trees", "commit", "_at", "hash", "path", "paths", "_files", "spec", "specs")
    endings += ("section", "sections")
    names = {name for kind in EVENT_TYPES.values() for name in plain_strings(kind) if not name.endswith(endings)}
    assert names <= set(NAMES.split())


NAMES = """
actor after agent allowed_changes approvers author blobs branch commands committed conflicts cwd directory email file
host id invoked_by key key_owner kind ledger may_change message model name named_packets original packet parent
protected remote report request requester reviewer revises revision run runner scope session signature signers source
answered_by asked ref rewritten to_build to_prove undone written
client ignored ignored_folder approved_by merged_by statement status target tool ts unrecordable until url user version
"""


def test_no_secret_of_an_env_file_or_of_a_known_shape_reaches_the_ledger(repo):
    repo.commit({".gitignore": ".env\n"})
    repo.write({".env": "DB_PASSWORD='from-the-file'\nMODE=plain-setting\n", "../leak": GITHUB + "\n" + KEY})
    added = repo.run("add", f"Use {GITHUB}, and from-the-file", "--test", f"cat .env {repo.path.parent}/leak")
    assert "was masked" in added.stderr
    repo.run("agent", "--exec", "--in-place", "--agent-command", "cat .env ../leak; touch a")
    stored = b"".join(path.read_bytes() for path in repo.directory.rglob("*") if path.is_file())
    assert b"DB_PASSWORD='[masked:DB_PASSWORD]'\nMODE=plain-setting" in stored
    assert [secret for secret in ("from-the-file", GITHUB, *KEY_LINES) if secret.encode() in stored] == []


def test_every_way_to_write_an_instruction_warns(repo, caplog):
    packet = repo.add("Plain")
    assert caplog.messages == []
    charter.edit(repo.ledger, packet, instruction=GITHUB)
    charter.add_many(repo.ledger, [{"instruction": "Long " * 2000 + GITHUB}])
    assert ["was masked" in message for message in caplog.messages] == [True, True]


def test_a_secret_is_found_anywhere_in_a_large_command(repo):
    packets = [{"instruction": "Plain"}] * 200 + [{"instruction": "Plain", "success_criteria": [GITHUB]}]
    added = charter.add_many(repo.ledger, packets)
    assert repo.packet(added[-1]).success_criteria == ("[masked:github_token]",)


@pytest.mark.parametrize("key", ["sk-proj-" + "x" * 40, "sk_live_" + "x" * 24])
def test_a_key_is_masked_after_a_character_whose_escape_ends_in_a_vowel(repo, key):
    repo.add(f"Fields:\x1e{key}")
    assert key not in repo.events()[-1]["work"]["instruction"]
