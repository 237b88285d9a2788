import json

import msgspec
import pytest

import charter
from tests.support import Repo

KEPT = [*charter.Work.__struct_fields__, "id", "invoked_by", "key", "source", "created_at", "phase", "cause"]
TRUST = "[trust]\nimported_commands = true\n"


def kept(ledger):
    return [{name: getattr(packet, name) for name in KEPT} for packet in charter.work(ledger, all=True)]


def finish(repo, status, message):
    packet = repo.add(f"It ends {status}", success_criteria=["It holds"])
    charter.claim(repo.ledger, packet)
    charter.report(repo.ledger, request=repo.packet(packet).requests[-1], status=status, message=message)
    return packet


def test_an_export_imports_back_to_the_same_packets(repo, bring):
    first = repo.add(
        "  Weave the basket\r\n\n" + "Over and under. " * 1000,
        agent="qa",
        priority="P0",
        complexity="complex",
        timeout_minutes=1.5,
        key="basket",
        context={"files": ["a.py"], "directories": ["src"], "references": ["notes.md"], "notes": "Soak first."},
        expected_output={"type": "report", "description": "One page"},
        success_criteria=["No gaps"],
        test_command="make test",
        verification_spec=[{"type": "lint", "command": "make lint", "required": False, "timeout_minutes": 0.5}],
        protected=["tests/"],
    )
    repo.add("Add a handle", after=[first], parent=first)
    charter.cancel(repo.ledger, repo.add("Paint it"))
    ended = [finish(repo, status, "Told at length. " * 300) for status in ("done", "failed", "blocked")]
    repo.write({"t.csv": "id,title,status\n7,Cut reeds,done\n"})
    charter.import_tasks(repo.ledger, repo.path / "t.csv")
    written = charter.export_board(repo.ledger, bring.repo.path / "board")
    bring.write("charter.toml", TRUST)
    report = bring("board")
    assert (written.packets, report.imported, report.warnings) == (7, 7, [])
    assert kept(bring.repo.ledger) == kept(repo.ledger)
    for packet in ended:
        here, there = bring[packet].result, repo.packet(packet).result
        assert (here.status, here.summary, here.result_text) == (there.status, there.summary, there.result_text)
    assert bring("board").imported == bring("t.csv", (repo.path / "t.csv").read_text()).imported == 0
    assert charter.import_tasks(repo.ledger, bring.repo.path / "board").imported == 0


def test_a_packet_whose_hidden_tests_stayed_behind_waits_for_a_person(repo, bring, tmp_path):
    (folder := tmp_path / "hidden").mkdir()
    (folder / "test_it.py").write_text("assert True\n")
    hidden, plain = repo.add("Weave", hidden=folder, test_command="true"), repo.add("Trim")
    charter.export_board(repo.ledger, bring.repo.path / "board")
    bring.write("charter.toml", TRUST)
    [warning] = bring("board").warnings
    assert "hidden tests" in warning and "hidden tests" in bring[hidden].reason
    assert (bring[hidden].phase, bring[hidden].hidden_blob, bring[plain].ready) == ("BLOCKED", None, True)
    charter.edit(bring.repo.ledger, hidden, hidden=folder)
    charter.retry(bring.repo.ledger, hidden)
    assert bring[hidden].ready and bring[hidden].hidden_blob


def test_the_files_have_the_boards_own_spelling(repo):
    repo.add("Weave", verification_spec=[{"command": "make"}])
    done = finish(repo, "done", "Woven.")
    charter.export_board(repo.ledger, repo.path / "board")
    packets, results = (
        json.loads((repo.path / "board" / name).read_text()) for name in ("packets.json", "results.json")
    )
    assert [packet["status"] for packet in packets] == ["pending", "done"]
    assert packets[0]["verificationSpec"][0]["command"] == "make"
    assert [(each["packet_id"], each["summary"], "verificationResult" in each) for each in results] == [
        (done, "Woven.", True)
    ]


def test_another_programs_board(bring):
    history = [{"phase": "PENDING", "timestamp": "2026-01-02T03:04:05.678Z", "reason": "posted"}]
    result = {"packet_id": "wp-0000000a", "status": "done", "summary": "Woven.", "criteria_met": {"Tight": True}}
    bring.write("results.json", [{**result, "tests_passed": True, "verificationResult": {"passed": True}}])
    packets = [
        {"id": "wp-0000000a", "instruction": "Weave", "status": "done", "phase_history": history, "colour": "red"},
        {"id": "wp-0000000b", "instruction": "Trim", "phase": "FIXING", "verificationSpec": [{"command": "make"}]},
        {"id": "odd", "instruction": "Sell", "status": "in_progress", "invoked_by": "qa"},
    ]
    report = bring("packets.json", packets)
    woven = bring["wp-0000000a"]
    assert (woven.phase, woven.verified, woven.created_at) == ("DONE", False, "2026-01-02T03:04:05.678000Z")
    assert (woven.result.summary, woven.result.confirmed_by) == ("Woven.", {"Tight": "import"})
    assert (bring["wp-0000000b"].cause, bring["odd"].ready, bring["odd"].invoked_by) == ("commands", True, "qa")
    assert "'colour'" in report.warnings[0]
    charter.edit(bring.repo.ledger, "wp-0000000b", instruction="Trim twice")
    assert bring("packets.json").imported == 0


def test_an_id_that_another_packet_has_is_replaced(bring):
    bring.repo.add("Mine", id="wp-0000000a")
    theirs = [{"id": "wp-0000000a", "instruction": "Theirs"}, {"instruction": "Next", "after": ["wp-0000000a"]}]
    first, second = bring("packets.json", theirs).packets
    assert (bring["wp-0000000a"].title, bring[second.id].after) == ("Mine", (first.id,))
    assert bring("packets.json").imported == 0


def test_an_export_replaces_its_own_but_not_anothers_board(repo, tmp_path):
    charter.export_board(repo.ledger, tmp_path / "board")
    assert charter.import_tasks(repo.ledger, tmp_path / "board").read == 0
    repo.add("Weave")
    assert charter.export_board(repo.ledger, tmp_path / "board", at=1).packets == 0
    assert charter.export_board(repo.ledger, tmp_path / "board").packets == 1
    other = Repo.create(tmp_path / "other", git=False)
    with other.ledger, pytest.raises(charter.CharterError, match="not replaced"):
        charter.export_board(other.ledger, tmp_path / "board")
    assert len(msgspec.json.decode((tmp_path / "board/packets.json").read_bytes())) == 1


def test_a_folder_that_cannot_be_made_is_named(repo):
    with pytest.raises(charter.BadInput, match="Cannot write"):
        charter.export_board(repo.ledger, repo.path / "README.md")


def test_a_tilde_means_the_home_folder(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    charter.export_board(repo.ledger, "~/board")
    assert (tmp_path / "user/board/packets.json").exists()


def test_a_parent_that_waited_for_its_children_still_does(bring):
    parent = {"id": "wp-0000000a", "instruction": "Weave", "phase": "BLOCKED", "cause": "children"}
    bring("packets.json", [parent, {"id": "wp-0000000b", "instruction": "Soak", "parent": "wp-0000000a"}])
    assert (bring["wp-0000000a"].phase, bring["wp-0000000a"].after) == ("PENDING", ("wp-0000000b",))
