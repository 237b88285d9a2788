"""Nobody approves their own work. Ann takes part in each way; her signature fails, and Bob's passes."""

import json
from io import BytesIO

import pytest

import charter
from charter.audit.release.auditing import approve_commit
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Person
from charter.events.work import Context, PinnedSettings, Work
from charter.signing.approval_rules import involved_in
from tests.audit.release.building import LINES, RULE, commit, work
from tests.audit.scenes import make_key, rewrite, the
from tests.support import Repo

ANN, CARL = "ann@example.com", "carl@example.com"
FEES = {"payments/fees": "free\n"}


def by(email):
    return {"actor": "human", "person": Person(email=email)} if email else {"actor": "charter"}


def created(email, packet="wp-1", revises=None, **work):
    work = Work(instruction="Do it", **work)
    return p.PacketCreated(packet=packet, phase="PENDING", invoked_by="", work=work, revises=revises, **by(email))


def edited(**work):
    return p.PacketEdited(packet="wp-1", work=Work(**{"instruction": "Do it", **work}), **by(ANN))


def claimed(email, packet="wp-1", **owner):
    return p.PacketClaimed(
        packet=packet, owner=p.Owner(**{"name": "human", **owner}), policy=PinnedSettings(), **by(email)
    )


def reported(email):
    return r.RequestReported(
        packet="wp-1", request="rq-1", claim=r.AgentReport(status="done", via="report"), **by(email)
    )


PARTS = {
    "added it": ([created(ANN)], "added"),
    "changed the instruction": ([created(CARL), edited(instruction="Do more")], "edited"),
    "changed a check": ([created(CARL), edited(test_command="true")], "edited"),
    "changed the notes": ([created(CARL), edited(context=Context(notes="Also this"))], "edited"),
    "changed it and changed it back": ([created(CARL), edited(may_change=("*",)), edited()], "edited"),
    "only filed it": ([created(CARL), edited(priority="P0", labels=("fees",), timeout_minutes=5)], None),
    "retried it with a note": ([created(CARL), p.PacketRetried(packet="wp-1", note="So", **by(ANN))], "edited"),
    "only retried it": ([created(CARL), p.PacketRetried(packet="wp-1", **by(ANN))], None),
    "claimed it": ([created(CARL), claimed(ANN)], "claimed"),
    "claimed it through an agent's door": ([created(CARL), claimed(None, name=ANN)], "claimed"),
    "handed it in with no claim": ([created(CARL), claimed(ANN, run="run-1"), reported(ANN)], "claimed"),
    "started the run that claimed it": ([created(CARL), claimed(ANN, run="run-1"), reported(None)], None),
    "added the parent of an agent's packet": ([created(ANN, "wp-0"), created(None, parent="wp-0")], "added"),
    "added the parent of a person's packet": ([created(ANN, "wp-0"), created(CARL, parent="wp-0")], None),
    "added what a forge's comment revises": ([created(ANN, "wp-0"), created(None, revises="wp-0")], "added"),
}


@pytest.mark.parametrize(("events", "part"), PARTS.values(), ids=PARTS)
def test_whose_own_work_it_is(events, part):
    involved = involved_in("wp-1", lambda packet: [each for each in events if each.packet == packet])
    assert [each.part for each in involved if each.name == ANN] == ([part] if part else [])


def become(repo, email):
    repo.git("config", "user.email", email)
    repo.close()


def guard(repo, ann, bob):
    repo.commit({"charter.toml": RULE, "allowed_signers": ann[1].read_text() + bob[1].read_text()})


def take_part(repo, way):
    """Carl adds a packet unless Ann does, and it is done on a branch, or by Ann in the checkout."""
    become(repo, ANN if way == "adds" else CARL)
    packet = repo.add(test_command="true")
    become(repo, ANN)
    if way == "edits":
        charter.edit(repo.ledger, packet, instruction="Make it free")
    if way == "claims":
        charter.claim(repo.ledger, packet)
    if way in ("claims", "reports"):
        repo.write(FEES)
        charter.report(repo.ledger, status="done", packet=packet if way == "reports" else None)
    else:
        charter.run(repo.ledger, [packet], agent_command="echo free > payments/fees", worktree=True)
    return packet


@pytest.mark.parametrize(("way", "why"), [("edits", "changed what it asks"), ("reports", "claimed")])
def test_work_waits_for_someone_else(repo, ann, bob, way, why):
    repo.write({"payments/fees": LINES})
    guard(repo, ann, bob)
    packet = take_part(repo, way)
    [held] = charter.approve(repo.ledger, packet, sign_with=ann[0])
    assert held.phase == "BLOCKED"
    assert f"{ANN} {why}" in held.reason
    assert charter.approve(repo.ledger, packet, sign_with=bob[0])[0].verified


@pytest.mark.parametrize("way", ["adds", "claims"])
def test_the_audit_holds_finished_work_to_the_same_rule_also_from_notes(repo, ann, bob, tmp_path, way):
    repo.commit({"payments/fees": LINES})
    packet = take_part(repo, way)
    repo.git("checkout", "-q", ".")
    guard(repo, ann, bob)
    commit(repo, "It lands where there is a rule", FEES)  # Ann is its committer
    for approver, expected in [(ann, ["approvals"]), (bob, [])]:
        charter.approve(repo.ledger, packet, sign_with=approver[0])
        for found in audited_twice(repo, ann, tmp_path / approver[0].name):
            assert found.breaches == expected
            assert (ANN in found.requesters) == (way != "claims")
            assert "own work" in found.approvers[0]


@pytest.mark.parametrize(("way", "is_signed"), [("adds", True), ("claims", True), ("adds", False)])
def test_a_statement_says_of_an_approval_what_the_audit_says(repo, ann, bob, way, is_signed):
    repo.commit({"payments/fees": LINES, "allowed_signers": ann[1].read_text() + bob[1].read_text()})
    packet = take_part(repo, way) if is_signed else work(repo, "echo '#' >> charter.toml")
    for key in (ann[0], bob[0]) if is_signed else (None,):
        charter.approve(repo.ledger, packet, sign_with=key)
    charter.attest(repo.ledger, packet, text := BytesIO())
    [done] = json.loads(text.getvalue())["predicate"]["account"]["work"]
    said = [(each["owner"], each["own_work"]) for each in done["approvals"]]
    assert said == ([(ANN, True), ("bob@example.com", False)] if is_signed else [(None, True)])


def audited_twice(repo, notary, folder):
    """The last commit, from the ledger, and in a clone from its note."""
    [found] = charter.audit_release(repo.ledger, "HEAD^..", write_notes=True, sign_with=notary[0]).commits
    repo.git("clone", "-q", ".", folder)
    Repo(folder).git("fetch", "-q", "origin", "refs/notes/charter:refs/notes/charter")
    return found, *charter.audit_release(folder, "HEAD^..").commits


@pytest.mark.parametrize(
    ("author", "message"),
    [(ANN.upper(), "Urgent"), (CARL, f"Urgent\n\nCo-authored-by: Ann <{ANN}>")],
    ids=["by", "with"],
)
def test_a_hand_written_commit_is_cleared_by_anyone_but_its_authors(repo, ann, bob, tmp_path, author, message):
    guard(repo, ann, bob)
    become(repo, author)
    commit(repo, message, FEES)
    own = approve_commit(repo.ledger, "HEAD", reason="An outage", sign_with=ann[0])
    assert own.breaches == ["outside", "approvals"]
    assert f"{ANN} is an author of this commit" in own.problems[1]
    assert approve_commit(repo.ledger, "HEAD", reason="An outage", sign_with=bob[0]).problems == []
    for found in audited_twice(repo, ann, tmp_path / "clone"):
        assert (found.status, found.problems) == ("outside", [])
        assert found.approvers[1] == "bob@example.com (late, after the fact)"
    assert [each.commit for each in charter.verify(repo.ledger).signed_approvals] == [found.commit] * 2


def test_an_exception_needs_a_listed_key_and_the_rules_count(repo, ann, bob, tmp_path):
    repo.write({"charter.toml": f"{RULE}count = 2\n"})
    repo.commit({"allowed_signers": ann[1].read_text() + bob[1].read_text()})
    free, guarded = commit(repo, "Free", {"notes": "free\n"}), commit(repo, "Guarded", FEES)

    def breaches(rev, person):
        return approve_commit(repo.ledger, rev, reason="An outage", sign_with=person[0]).breaches

    assert breaches(free, make_key(tmp_path, "eve")) == ["outside"]
    assert breaches(free, ann) == []
    assert breaches(guarded, ann) == ["outside", "approvals"]
    assert breaches(guarded, bob) == []


def test_whoever_amended_a_packets_commit_cannot_clear_it(release, ann, bob):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", release.commits["landed"])
    become(repo, ANN)
    repo.write({"landed": "slipped in\n"})
    repo.git("commit", "-qa", "--amend", "--no-edit")
    assert approve_commit(repo.ledger, "HEAD", reason="A typo", sign_with=ann[0]).breaches == ["altered"]
    assert approve_commit(repo.ledger, "HEAD", reason="A typo", sign_with=bob[0]).breaches == []


def test_a_commits_approval_cannot_be_moved_to_another_commit(repo, ann, bob):
    guard(repo, ann, bob)
    approved, other = commit(repo, "Approved", FEES), commit(repo, "The same tree")
    approve_commit(repo.ledger, approved, reason="An outage", sign_with=bob[0])
    directory = repo.directory
    repo.close()
    rewrite(directory, lambda events: the(events, "commit.approved").update(commit=other))
    with pytest.raises(charter.CharterError, match="its signature is for something else"):
        charter.audit_release(repo.path, "HEAD^..")


@pytest.mark.parametrize(
    ("name", "reason", "problem"),
    [("landed", "Why", "is the work of wp-"), ("clean merge", "Why", "no change"), ("hand-written", " ", "say why")],
)
def test_only_a_commit_that_no_packet_made_is_approved_as_such(built, ann, name, reason, problem):
    with charter.open(built.repo.path) as ledger, pytest.raises(charter.BadInput, match=problem):
        approve_commit(ledger, built.commits[name], reason=reason, sign_with=ann[0])


def test_a_key_that_is_listed_only_for_git_gets_one_message(repo, cli, ann):
    signers = ann[1].read_text().replace(" ", ' namespaces="git" ', 1)
    repo.commit({"charter.toml": RULE, "allowed_signers": signers, "payments/fees": LINES})
    packet = take_part(repo, "runs")
    text = cli("approve", packet, "--sign-with", ann[0], status=2)
    assert "without the namespace charter-approval" in text
    assert "Approved" not in text
    assert json.loads(cli("events", "--type", "packet.approved", "--json")) == []
