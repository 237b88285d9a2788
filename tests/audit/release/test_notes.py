"""Notes and in-toto statements: who must sign them, what they hold, and that in-toto's own libraries read them."""

import json
import shutil
import subprocess
from base64 import b64decode, b64encode
from io import BytesIO
from tempfile import TemporaryDirectory

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from google.protobuf.json_format import Parse
from in_toto_attestation.v1 import statement, statement_pb2
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

import charter
from charter.signing.envelopes import SigningKey
from tests.audit.release.building import OUTPUT, PROMPT, by_commit
from tests.audit.scenes import make_key
from tests.support import Repo, need, wait_until


@pytest.fixture
def clone(noted, tmp_path):
    return Repo(shutil.copytree(noted.path, tmp_path / "clone", symlinks=True))


def note(repo, commit):
    return repo.git("notes", "--ref=charter", "show", commit)


def set_note(repo, commit, text):
    repo.git("notes", "--ref=charter", "add", "-f", "-m", text, commit)


def payload(line):
    return json.loads(b64decode(json.loads(line)["payload"]))


def audited(place, commit, **options):
    return by_commit(charter.audit_release(place.path, f"{commit}^..{commit}", allow_outside=True, **options))[commit]


def verify_with_in_toto(line, key):
    envelope = Envelope.from_dict(json.loads(line))
    envelope.verify([SSlibKey.from_crypto(load_ssh_public_key(key.with_suffix(".pub").read_bytes()))], 1)
    statement.Statement.copy_from_pb(Parse(envelope.payload, statement_pb2.Statement())).validate()


def attested(release, key):
    with charter.open(release.repo.path) as ledger:
        charter.attest(ledger, release.packets["approved"], text := BytesIO(), key=key)
    return text.getvalue()


def test_a_clone_says_what_it_could_not_see(clone):
    audit = charter.audit_release(clone.path, "v1..v2")
    assert audit.ledger is None
    assert {each.note_signer for each in audit.commits} == {"ann@example.com"}
    assert any("What the ledger holds" in each for each in audit.not_proved)


def test_notes_hold_no_prompt_and_no_output(built, noted):
    text = json.dumps([payload(note(noted, commit)) for commit in built.commits.values()])
    assert built.packets["landed"] in text
    for private in (PROMPT, "Change a file", OUTPUT, "slipped in"):
        assert private not in text


def test_a_receipt_has_the_same_statement_as_the_note(built, clone, ann, bob):
    noted, receipt = note(clone, built.commits["approved"]), attested(built, ann[0])
    assert payload(receipt)["subject"] == payload(noted)["subject"]
    assert payload(receipt)["predicate"]["account"] == payload(noted)["predicate"]["account"]
    verify_with_in_toto(noted, ann[0])
    with pytest.raises(VerificationError):
        verify_with_in_toto(noted, bob[0])


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_in_toto_and_the_audit_verify_each_kind_of_key(built, clone, tmp_path, kind):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", key := tmp_path / "key"], check=True)
    verify_with_in_toto(line := attested(built, key), key)
    commit = built.commits["approved"]
    set_note(clone, commit, line.decode())
    (signers := tmp_path / "signers").write_text(f"ci {key.with_suffix('.pub').read_text()}")
    assert audited(clone, commit, allowed_signers=signers).note_signer == "ci"


def test_a_key_in_ssh_agent_signs(built, ann, bob, monkeypatch):
    with TemporaryDirectory() as folder:  # the path of a socket must be short
        monkeypatch.setenv("SSH_AUTH_SOCK", f"{folder}/agent")
        with subprocess.Popen([need("ssh-agent"), "-D", "-a", f"{folder}/agent"], stdout=subprocess.DEVNULL) as agent:
            try:
                wait_until(lambda: subprocess.run(["ssh-add", ann[0]], capture_output=True).returncode == 0)
                verify_with_in_toto(attested(built, ann[0].with_suffix(".pub")), ann[0])
                with pytest.raises(charter.BadInput, match="would not sign"):
                    attested(built, bob[0].with_suffix(".pub"))
            finally:
                agent.terminate()


def test_a_key_with_a_passphrase_is_sent_to_the_agent(tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "a passphrase", "-f", tmp_path / "key"], check=True)
    with pytest.raises(charter.BadInput) as refusal:
        SigningKey(tmp_path / "key")
    assert "ssh-agent" in refusal.value.hint


def test_work_in_place_has_its_tree_as_the_subject_and_no_key_gives_the_bare_statement(release):
    about = charter.attest(release.repo.ledger, release.packets["in place"], text := BytesIO())
    assert json.loads(text.getvalue())["subject"][0]["digest"] == {"gitTree": about.tree}


def test_a_note_that_was_edited_moved_removed_or_garbled_fails(built, clone):
    commits = built.commits
    envelope, edited = json.loads(note(clone, commits["amended"])), payload(note(clone, commits["amended"]))
    edited["predicate"]["account"]["status"] = "exact"
    set_note(
        clone, commits["amended"], json.dumps({**envelope, "payload": b64encode(json.dumps(edited).encode()).decode()})
    )
    set_note(clone, commits["forged"], note(clone, commits["landed"]))
    set_note(clone, commits["squashed"], "[]")
    clone.git("notes", "--ref=charter", "remove", commits["landed"])
    found = by_commit(charter.audit_release(clone.path, "v1..v2", allow_outside=True))
    assert "signature does not match" in found[commits["amended"]].problems[0]
    assert "about another commit" in found[commits["forged"]].problems[0]
    assert found[commits["squashed"]].breaches == ["bad_evidence"]
    assert found[commits["landed"]].status == "altered"


@pytest.mark.parametrize(
    ("options", "is_trusted"),
    [("", True), ('valid-before="29990101"', True), ('valid-before="20200101"', False), ('namespaces="git"', False)],
)
def test_a_note_needs_a_key_that_was_allowed_when_it_signed(built, noted, tmp_path, options, is_trusted):
    (signers := tmp_path / "signers").write_text(f"ann {options} {built.ann[0].with_suffix('.pub').read_text()}")
    assert (not audited(noted, built.commits["landed"], allowed_signers=signers).problems) == is_trusted


def test_a_notes_signer_cannot_make_up_an_approval(built, clone):
    commit = built.commits["approved"]
    said = payload(note(clone, commit))
    said["predicate"]["account"]["work"][0]["approvals"][0]["tree"] = "0" * 40
    set_note(clone, commit, json.dumps(SigningKey(built.ann[0]).seal(json.dumps(said).encode())))
    assert audited(clone, commit).breaches == ["bad_evidence", "approvals"]


def test_writing_again_replaces_only_that_keys_statement(release, tmp_path):
    for key in (release.ann[0], make_key(tmp_path, "carl")[0], release.ann[0]):
        release.audit(write_notes=True, sign_with=key)
    assert len(note(release.repo, release.commits["landed"]).splitlines()) == 2


def test_notes_speak_for_work_that_another_ledger_did(built, clone, bob):
    charter.init(clone.path).close()
    charter.audit_release(clone.path, "v1..v2", write_notes=True, sign_with=bob[0])
    found = audited(clone, built.commits["landed"])
    assert (found.status, found.source) == ("exact", "note")


def test_a_clone_with_no_notes_or_too_little_history_is_told_what_to_fetch(release, tmp_path):
    release.repo.git("clone", "-q", ".", tmp_path / "bare")
    with pytest.raises(charter.CharterError) as refusal:
        charter.audit_release(tmp_path / "bare", "v1..v2")
    assert "git fetch origin refs/notes/charter:refs/notes/charter" in refusal.value.hint
    release.repo.git("clone", "-q", "--depth=1", release.repo.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(charter.BadInput, match="shallow"):
        charter.audit_release(tmp_path / "shallow", "HEAD")


def test_a_note_that_names_only_the_requester_still_counts_and_the_audit_says_what_it_lacks(built, clone):
    commit = built.commits["approved"]
    said = payload(note(clone, commit))
    account = said["predicate"]["account"]
    for name in ("involved", "approvals", "pull_requests", "checked"):
        del account[name]
    for name in ("asked_at", "involved", "references", "written_by", "landing"):
        del account["work"][0][name]
    for requester, expected in [("test@example.com", []), ("ann@example.com", ["approvals"])]:
        account["work"][0]["requester"] = requester
        set_note(clone, commit, json.dumps(SigningKey(built.ann[0]).seal(json.dumps(said).encode())))
        audit = charter.audit_release(clone.path, f"{commit}^..{commit}")
        assert audit.commits[0].breaches == expected
    assert any("name only the requester" in each for each in audit.not_proved)
