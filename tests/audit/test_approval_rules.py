"""`[[approvals]]`: who counts, for which change, and under whose rules."""

import json
import subprocess
from base64 import b64decode, b64encode

import pytest

import charter
from charter.git.repository import open_git
from charter.ledger.config import ApprovalRule
from charter.projections.packets import key_of
from charter.signing.approval_rules import Involved, Rulebook, Signature, count_approvals
from charter.signing.signatures import APPROVAL, AllowedSigners, BadEvidence, check_signature, good_ed25519_key, sign

RULE = '[[approvals]]\npaths = ["payments/**"]\ncount = 2\n'
LINES = "".join(f"line {number}\n" for number in range(1, 10))
NOW = "2026-03-01T12:00:00Z"


def public(person):
    return person[0].with_suffix(".pub").read_text()


def fingerprint(person):
    return subprocess.check_output(["ssh-keygen", "-lf", person[0]], text=True).split()[1]


@pytest.fixture
def ruled(repo, ann, bob):
    signers = ann[1].read_text() + bob[1].read_text()
    repo.commit({"charter.toml": RULE, "allowed_signers": signers, "payments/fees": LINES})
    return repo


def work(repo, command="sed -i.old 's/line 5/five/' payments/fees && rm payments/fees.old", worktree=True):
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, [packet], agent_command=command, worktree=worktree)
    return packet


def approve(repo, packet, person=None):
    return charter.approve(repo.ledger, packet, sign_with=person and person[0])[0]


def test_work_waits_for_its_signatures_which_survive_a_moved_target(ruled, ann, bob):
    packet = work(ruled)
    assert "needs 2 signed approvals from allowed_signers, and has none" in ruled.packet(packet).reason
    assert ruled.packet(packet).next_command == f"charter approve {packet} --sign-with KEY"
    assert "has none" in approve(ruled, packet).reason
    assert "has ann@example.com" in approve(ruled, packet, ann).reason
    ruled.commit({"payments/fees": LINES.replace("line 3", "three")})
    assert ruled.packet(work(ruled, "touch free")).phase == "DONE"
    assert approve(ruled, packet, ann).phase == "BLOCKED"
    assert approve(ruled, packet, bob).verified
    assert "three\nline 4\nfive" in ruled.git("show", "charter/landed:payments/fees")
    assert charter.verify(ruled.ledger).ok


def test_a_signature_does_not_survive_another_change(ruled, ann, bob):
    packet = work(ruled)
    approve(ruled, packet, ann)
    charter.retry(ruled.ledger, packet, keep=True)
    charter.run(ruled.ledger, [packet], agent_command="chmod +x payments/fees", worktree=True)
    assert "and has bob@example.com" in approve(ruled, packet, bob).reason


@pytest.mark.parametrize("worktree", [True, False])
def test_rules_and_signers_are_not_the_checkouts(ruled, ann, worktree):
    ruled.write({"charter.toml": RULE.replace("2", "1"), "allowed_signers": f"eve {public(ann)}"})
    packet = work(ruled, worktree=worktree)
    assert "needs 2 signed approvals from allowed_signers, and has ann@" in approve(ruled, packet, ann).reason


@pytest.mark.parametrize(
    ("files", "also_paths", "due"),
    [
        ({"charter.toml": ""}, (), [("charter.toml",)]),
        ({"charter.toml": "[[approvals]\n"}, (), [("charter.toml",)]),
        ({"allowed_signers": "# nobody\n"}, (), [("allowed_signers",)]),
        ({"charter.toml": f'prove = "ask"\n{RULE}'}, (), None),
        ({"free": "free\n"}, (), None),
        ({"free": "free\n"}, ("allowed_signers",), [("allowed_signers",)]),
    ],
)
def test_changing_the_rules_needs_the_strictest_rule(ruled, files, also_paths, due):
    packet = ruled.add()
    ruled.commit(files)
    trees, git = ruled.git("rev-parse", "HEAD^^{tree}", "HEAD^{tree}").split(), open_git(ruled.ledger.location)
    counted = count_approvals(ruled.ledger, git, packet, "rq-1", *trees, also_paths=also_paths)
    assert (counted and [each.paths for each in counted.tallies]) == due


def test_a_sign_off_goes_to_the_key_in_every_view(ruled, cli, ann):
    packet = work(ruled, "touch free")
    approve(ruled, packet, ann)
    expected = f"ann@example.com, with the key {fingerprint(ann)}"
    assert ruled.packet(packet).signed_off_by == expected
    assert json.loads(cli("sql", "select signed_off_by as name from packets", "--json")) == [{"name": expected}]
    assert expected in cli("events", "--type", "packet.approved")


def test_with_no_signers_a_sign_off_names_the_key_alone(repo, ann):
    packet = work(repo, "touch free")
    assert approve(repo, packet, ann).signed_off_by == f"the key {fingerprint(ann)}"


@pytest.mark.parametrize(
    ("ann_as", "bob_as", "requester", "counted"),
    [
        ("ann", "bob", "carl", ["ann", "bob"]),
        ("ann", "bob", "ANN", ["bob"]),
        ("ann,boss", "bob", "boss", ["bob"]),
        ("ann", "ann", "carl", ["ann"]),
        ("*@example.com", "bob", "carl@example.com", ["bob"]),
        ('ann namespaces="git"', "bob", None, ["bob"]),
        ('ann valid-before="20260302"', 'bob valid-before="20260227"', None, ["ann"]),
    ],
)
def test_who_counts(ann, bob, ann_as, bob_as, requester, counted):
    rule = ApprovalRule(paths=("*",), count=2)
    book = Rulebook([rule], {rule.signers: f"{ann_as} {public(ann)}{bob_as} {public(bob)}"})
    signatures = [Signature(fingerprint(person), NOW) for person in (ann, ann, bob)]
    involved = [Involved(requester, "added")] if requester else []
    assert list(book.tally(rule, ["a"], signatures, involved).approvers.values()) == counted


@pytest.mark.parametrize(
    "start",
    [
        "ann",
        '"ann"',
        "# ann",
        "ann cert-authority",
        'ann namespaces="git,charter-*"',
        'ann NAMESPACES="*,!charter-approval"',
        'ann valid-after="20260301120000Z",valid-before="20260301120001Z"',
        'ann valid-before="20260301120000Z"',
        'ann valid-after="20260301120001Z"',
        'ann valid-before="202603011159Z"',
    ],
)
def test_a_signers_line_means_what_it_does_to_ssh_keygen(ann, tmp_path, start):
    (file := tmp_path / "signers").write_text(f"{start} {public(ann)}")
    signature = sign(b"text", ann[0], APPROVAL)
    try:
        expected = [check_signature(b"text", signature, APPROVAL, file, "It", NOW).principal]
    except BadEvidence:
        expected = []
    assert AllowedSigners.read(file).owners(key_of(signature), APPROVAL, NOW) == expected


def test_the_quick_check_of_a_signature_agrees_with_ssh_keygen_and_catches_any_flipped_byte(ann):
    signature = sign(b"text", ann[0], APPROVAL)
    assert good_ed25519_key(b"text", signature, APPROVAL) == fingerprint(ann)
    assert good_ed25519_key(b"other", signature, APPROVAL) is None
    assert good_ed25519_key(b"text", signature, "git") is None
    start, *body, end = signature.splitlines()
    data = b64decode("".join(body))
    for at in range(len(data)):
        flipped = b64encode(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]).decode()
        assert good_ed25519_key(b"text", f"{start}\n{flipped}\n{end}\n", APPROVAL) is None


def test_a_signers_file_from_windows_is_read_and_a_bare_key_is_named(ann, tmp_path):
    (file := tmp_path / "signers").write_bytes(b"\xef\xbb\xbf" + ann[1].read_bytes().replace(b"\n", b"\r\n"))
    assert AllowedSigners.read(file).owners(fingerprint(ann), APPROVAL, NOW) == ["ann@example.com"]
    with pytest.raises(charter.BadInput, match="signers, line 1: it does not give a name"):
        AllowedSigners(public(ann), "signers")


@pytest.mark.parametrize("line", ['signers = "/etc/signers"', 'signers = "../signers"', "count = 0"])
def test_a_rule_that_cannot_work_is_refused(repo, cli, line):
    repo.write({"charter.toml": f'[[approvals]]\npaths = ["a"]\n{line}\n'})
    assert "charter.toml" in cli("queue", status=2)
