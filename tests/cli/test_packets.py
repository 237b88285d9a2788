"""add, edit, queue, work, show, cancel and retry, as a user types them."""

import json

import pytest

import charter
from charter.rules import ids
from charter.rules.validation import MAX_COMMAND_CHARS, MAX_PACKET_BYTES


def test_every_field_of_a_packet_can_be_given(repo):
    repo.commit({"spec/auth.md": "# Auth\n"})
    first = repo.add()
    flags = (
        "--agent qa --priority p0 --complexity SIMPLE --timeout 5 --test pytest --check Lint:ruff --criterion Passes"
    )
    flags += f" --file a.py --dir src --ref doc --note Careful --expect FILES --spec auth --after {first[:7]} --key k"
    printed = repo.run("add", "Add auth", *flags.split(), "--actor", "ana").stdout
    packet = repo.json("show", printed[3:9])
    assert printed == packet["id"] + "\n"
    expected = {
        "agent": "qa",
        "invoked_by": "ana",
        "priority": "P0",
        "complexity": "simple",
        "timeout_minutes": 5,
        "test_command": "pytest",
        "success_criteria": ["Passes"],
        "context": {"files": ["a.py"], "directories": ["src"], "references": ["doc"], "notes": "Careful"},
        "expected_output": {"type": "files", "description": ""},
        "specs": ["auth"],
        "after": [first],
        "status": "queued",
        "legacy_status": "pending",
        "active": True,
        "ready": False,
    }
    assert {name: packet[name] for name in expected} == expected
    assert (packet["verification_spec"][0]["type"], repo.events()[-1]["person"]["email"]) == (
        "lint",
        "test@example.com",
    )
    assert repo.run("add", "Again", "--key", "k").stdout == printed


# spec: lifecycle#the-queue
def test_the_queue_is_by_priority_then_age_and_reading_it_writes_nothing(repo):
    late, low, urgent = repo.add(), repo.add(priority="P2"), repo.add(priority="P0")
    waiting = repo.add(priority="P0", after=[low])
    before = repo.events()
    assert [packet["id"] for packet in repo.json("queue")] == [urgent, waiting, late, low]
    assert (repo.json("queue", "next")["id"], repo.events()) == (urgent, before)


def test_dependencies_that_failed_are_unknown_or_close_a_cycle(repo):
    first = repo.add()
    second = repo.add(after=[first])
    third = repo.add(after=[second])
    charter.report(repo.ledger, packet=first, status="failed")
    assert f"waits for {first} (FAILED)" in repo.run("queue").stdout
    repo.run("queue", "next", status=3)
    before = repo.events()
    assert "wp-0000dead" in repo.run("add", "Work", "--after", "wp-0000dead", status=2).stderr
    assert f"{first} -> {third} -> {second} -> {first}" in repo.run("edit", first, "--after", third, status=2).stderr
    assert repo.events() == before


@pytest.mark.parametrize("shape", ["array", "lines"])
def test_a_file_of_packets_is_all_or_nothing(repo, shape):
    def text(packets):
        return json.dumps(packets) if shape == "array" else "\n".join(map(json.dumps, packets))

    good = {"instruction": "One", "verificationSpec": [{"type": "build", "command": "make", "required": False}]}
    said = repo.run("add", "--from", "-", stdin=text([good, {"instruction": "Two", "priorty": "P0"}]), status=2).stderr
    assert ("priorty" in said, "Did you mean 'priority'" in said, len(repo.events())) == (True, True, 1)
    assert len(repo.run("add", "--from", "-", stdin=text([good, good])).stdout.split()) == 2
    assert {event["txn_end"] for event in repo.events()[1:]} == {3}


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["add", " "], "instruction is empty"),
        (["add", "x", "--priority", "P9"], "priority"),
        (["add", "x", "--timeout", "nan"], "timeout_minutes"),
        (["add", "x", "--check", "lnit:ruff"], "Did you mean 'lint'"),
        (["add", "x", "--spec", "nope"], "nope"),
        (["add", "bad \udcff"], "not valid Unicode"),
        (["queu"], "Did you mean 'queue'"),
        (["queue", "--limit", "many"], "--limit"),
        (["work", "--status", "don"], "Did you mean 'done'"),
        (["show", "wp-zz"], "no packet"),
        (["agent", "--exec", "--jobs", "0"], "--jobs"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(repo, args, says):
    error, hint = repo.run(*args, status=2).stderr.splitlines()
    assert (error[:7], hint[:6], says in error + hint, len(repo.events())) == ("Error: ", "Hint: ", True, 1)


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ('runer = "x"', "Did you mean 'runner'"),
        ("[[checks]]\ncomand = 'x'", "checks[0].comand"),
        ("\n\nx = ", "line 3"),
    ],
)
def test_a_mistake_in_the_settings_is_named(repo, config, says):
    repo.write({"charter.toml": config + "\n"})
    error = repo.json("add", "Work", status=2)["error"]
    assert "charter.toml" in error["message"] and says in error["message"] + error["hint"]


def test_only_idle_packets_are_edited_and_only_stopped_ones_retried(repo):
    packet = repo.add(context={"files": ["kept"]})
    assert repo.json("edit", packet, "--note", "New")["context"]["files"] == ["kept"]
    charter.claim(repo.ledger)
    for command in (["edit", packet, "--priority", "P0"], ["retry", packet], ["approve", packet]):
        repo.run(*command, status=1)
    assert repo.json("cancel", packet)["legacy_status"] == "failed"
    assert repo.json("retry", packet)["ready"]


def test_work_shows_what_is_active_or_needs_a_person(repo):
    queued, failed, done = repo.add("Queued"), repo.add("Broken"), repo.add("Finished")
    charter.report(repo.ledger, packet=failed, status="failed", message="No such API")
    charter.report(repo.ledger, packet=done, status="done")

    def listed(*flags):
        return [packet["id"] for packet in repo.json("work", *flags)]

    assert (listed(), listed("--all")) == ([failed, queued], [queued, failed, done])
    assert (listed("--status", "Pending"), listed("--search", "finish")) == ([queued], [done])
    assert all(text in repo.run("work").stdout for text in ("No such API", f"charter retry {failed}"))


def test_approve_names_the_packets_that_now_wait_for_nothing(repo):
    done, other = repo.add(), repo.add()
    freed, _ = repo.add(after=[done]), repo.add(after=[done, other])
    charter.report(repo.ledger, packet=done, status="done")
    assert f"To run what waited: charter agent {freed} --exec" in repo.run("approve", done).stdout


def test_tables_stop_at_50_rows_and_json_does_not(repo):
    charter.add_many(repo.ledger, [{"instruction": "Work"}] * 53)
    assert "and 3 more" in repo.run("queue").stdout
    assert (len(repo.json("queue")), len(repo.json("queue", "--limit", "2"))) == (53, 2)


def test_control_characters_stay_text(repo):
    nasty = "a\x1b]0;title\x07\x1b[2J\rb\x9b\u202e"
    packet = repo.add(nasty, test_command=f"true {nasty}", success_criteria=[nasty], context={"notes": nasty})
    shown = repo.run("queue").stdout
    charter.report(repo.ledger, packet=packet, status="blocked", message=nasty)
    for command in (["work"], ["show", packet], ["requests"], ["requests", packet], ["show", packet, "--json"]):
        shown += repo.run(*command).stdout
    assert not set(shown) & set("\x1b\x07\x9b\u202e") and "\\x1b[2J" in shown


def test_an_id_that_clashes_is_drawn_again(repo, monkeypatch):
    draws = iter([b"\1" * 4, b"\1" * 4, b"\2" * 4])
    monkeypatch.setattr(ids.os, "urandom", lambda size: next(draws))
    assert [repo.add(), repo.add()] == ["wp-01010101", "wp-02020202"]


def test_a_long_packet_is_kept_whole_outside_its_event(repo):
    text = "x" * (MAX_PACKET_BYTES - 1000)
    assert repo.json("show", repo.run("add", "-", stdin=text).stdout.strip())["instruction"] == text
    assert len(json.dumps(repo.events()[-1])) < 4000


@pytest.mark.parametrize(
    ("field", "most", "over"),
    [
        ("instruction", "x" * (MAX_PACKET_BYTES - 500), "x" * MAX_PACKET_BYTES),
        ("test_command", "x" * MAX_COMMAND_CHARS, "x" * (MAX_COMMAND_CHARS + 1)),
        ("timeout_minutes", 10_080, 10_081),
        ("agent", "x" * 200, "x" * 201),
        ("verification_spec", [{"command": "x", "retries": 10}], [{"command": "x", "retries": 11}]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_limit_just_under_and_just_over(repo, field, most, over):
    repo.add(**{field: most})
    with pytest.raises(charter.BadInput, match=r"limit|must be"):
        repo.add(**{field: over})


def test_a_stock_password_garbles_nothing_and_a_real_one_is_masked(repo):
    env = {"DATABASE_URL": "postgres://postgres:postgres@db/app", "CACHE_URL": "redis://me:s3cretvalue@db"}
    done = repo.run("add", "Move to postgres with s3cretvalue", "--test", "pytest tests/postgres", env=env)
    assert repo.packet(done.stdout.strip()).instruction == "Move to postgres with [masked:CACHE_URL]"
    assert "was masked" in done.stderr


def test_spec_trace_puts_a_failed_recheck_beside_the_part(repo, tmp_path):
    luck = tmp_path / "luck"
    luck.touch()
    repo.commit({"spec/roof.md": "# Roof\n\nIt keeps the rain out.\n"})
    packet = repo.add(specs=["roof"], test_command=f"test -e {luck}")
    repo.run("agent", packet, "--exec", "--agent-command", "echo tiles > roof.txt")
    luck.unlink()
    repo.run("recheck", packet, status=1)
    assert "recheck failed" in repo.run("spec", "trace").stdout


def test_a_check_with_no_type_names_its_own_option(repo):
    assert "--optional-check 'ruff' has no type" in repo.run("add", "x", "--optional-check", "ruff", status=2).stderr
