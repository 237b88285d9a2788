import json

import pytest

import charter
from charter.events import log
from charter.signing.signatures import signed_approval
from tests.audit.scenes import append, approval, finished, rewrite, the


@pytest.fixture
def packet(repo):
    repo.add("An earlier confidential matter")
    packet = finished(repo.ledger, "Grüße\u2028", output=b"\xff\x00 raw bytes")
    finished(repo.ledger, "A later confidential matter", number=2)
    return packet


def test_a_receipt_is_checked_with_no_ledger_and_holds_no_other_packet(repo, cli, packet, ann, tmp_path):
    append(repo.ledger, signed_approval(repo.ledger, approval(repo.ledger, packet), ann[0]))
    cli("receipt", packet[:7], "--sign-with", ann[0], "--output", tmp_path / "made")
    assert b"confidential" not in (tmp_path / "made").read_bytes()
    check = ("verify", "--receipt", "made", "--allowed-signers", ann[1])
    found = json.loads(cli(*check, "--json", cwd=tmp_path))["receipt"]
    assert (found["packet"], found["verified"], found["events"], found["blobs"]) == (packet, True, 12, 4)
    assert found["signer"]["principal"] == found["signed_approvals"][0]["signer"]["principal"] == "ann@example.com"
    assert "Without the ledger: that its maker left no event out" in cli(*check, cwd=tmp_path)


def test_against_the_ledger_it_is_complete_and_later_events_are_counted(repo, cli, packet, tmp_path):
    (tmp_path / "made").write_text(json.loads(cli("receipt", packet, "--json"))["text"])
    append(repo.ledger, approval(repo.ledger, packet))
    audit = charter.verify(repo.ledger, receipt=tmp_path / "made")
    assert (audit.receipt.later_events, audit.anchored_seq) == (1, 24)
    assert "nothing up to seq 24 was left out" in cli("verify", "--receipt", tmp_path / "made")


def test_events_that_start_a_segment_are_linked_to_the_one_before(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    charter.receipt(repo.ledger, finished(repo.ledger), tmp_path / "made")
    assert charter.verify(repo.ledger, receipt=tmp_path / "made").receipt.events == 11


def test_any_changed_or_dropped_line_is_refused_even_unsigned(repo, packet, tmp_path):
    path = tmp_path / "made"
    charter.receipt(repo.ledger, packet, path)
    lines = path.read_bytes().splitlines(keepends=True)
    for at, line in enumerate(lines[1:], 1):
        flips = (line[:n] + bytes([line[n] ^ 1]) + line[n + 1 :] for n in range(2, len(line) - 6, 11))
        for replacement in (b"", line + line, *flips):
            path.write_bytes(b"".join([*lines[:at], replacement, *lines[at + 1 :]]))
            with pytest.raises(charter.BadEvidence):
                charter.verify_receipt(path)


def test_a_signed_header_cannot_be_changed(repo, packet, ann, tmp_path):
    path = tmp_path / "made"
    charter.receipt(repo.ledger, packet, path, key=ann[0])
    path.write_bytes(path.read_bytes().replace(b'"seq":24', b'"seq":25', 1))
    with pytest.raises(charter.BadEvidence, match="signature"):
        charter.verify_receipt(path)


def test_only_the_ledger_shows_what_a_dishonest_maker_left_out(repo, packet, tmp_path):
    append(repo.ledger, approval(repo.ledger, packet))
    path = tmp_path / "made"
    charter.receipt(repo.ledger, packet, path)
    header, *rest = path.read_bytes().splitlines(keepends=True)
    blob = json.loads(rest[-1])["blob"]
    hidden_event = [header.replace(b'"events":12', b'"events":11'), *(x for x in rest if b"packet.approved" not in x)]
    hidden_blob = [header, *rest[:-1], json.dumps({"type": "blob", "blob": blob, "redacted_seq": 3}).encode()]
    for lines, problem in [(hidden_event, "leaves out seq 25"), (hidden_blob, "never redacted")]:
        path.write_bytes(b"".join(lines))
        charter.verify_receipt(path)
        with pytest.raises(charter.BadEvidence, match=problem):
            charter.verify(repo.ledger, receipt=path)


def test_a_receipt_of_a_false_verdict_is_refused_offline(repo, packet, tmp_path):
    rewrite(repo.directory, lambda events: the(events, "check.ran")["check"].update(passed=False))
    charter.receipt(repo.ledger, packet, tmp_path / "made")
    with pytest.raises(charter.BadEvidence, match="marked verified"):
        charter.verify_receipt(tmp_path / "made")


def test_a_redacted_blob_is_named_and_a_lost_one_stops_the_receipt(repo, packet, tmp_path):
    [gone] = charter.redact(repo.ledger, containing="raw bytes", reason="private").blobs
    charter.receipt(repo.ledger, packet, tmp_path / "made")
    assert charter.verify(repo.ledger, receipt=tmp_path / "made").receipt.redacted == [gone]
    repo.ledger.log.blobs.path(repo.events("request.planned")[0]["prompt_blob"]).unlink()
    with pytest.raises(charter.LedgerDamaged, match="missing"):
        charter.receipt(repo.ledger, packet, tmp_path / "second")
    assert not (tmp_path / "second").exists()


def test_a_checkpoint_is_no_receipt(repo, cli, tmp_path):
    charter.checkpoint(repo.ledger, tmp_path / "made")
    assert "is not a receipt" in cli("verify", "--receipt", tmp_path / "made", status=2)
