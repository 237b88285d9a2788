"""The commits that packets land as."""

import subprocess

import pytest

from charter.harness.commit_message import body_of, subject_of
from tests.harness.scripts import run


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Add JWT auth.", "Add JWT auth"),
        ("Add JWT auth. Use RS256, and keep the old login.", "Add JWT auth"),
        ("Accept units, e.g. MB and GB", "Accept units, e.g. MB and GB"),
        ("## Rename cli.py", "Rename cli.py"),
        ("Fix #12", "Fix #12"),
        ("word " * 30, "word " * 29 + "word"),
        ("word " * 50, "Work on a packet"),
        (
            "Reject a token that has expired, or that was\nrevoked. Log it.",
            "Reject a token that has expired, or that was revoked",
        ),
        ("Charter-Packet: wp-00000000", "> Charter-Packet: wp-00000000"),
        ("fixup! Add JWT auth", "> fixup! Add JWT auth"),
    ],
)
def test_a_subject_is_one_short_sentence(title, subject):
    assert subject_of("", title) == subject


@pytest.mark.parametrize(
    ("title", "instruction", "summary", "subject"),
    [
        ("Add auth. At last", "Add JWT auth", "Added it", "Add auth. At last"),
        ("", "Add JWT auth", "Added it", "Add JWT auth"),
        ("", "word " * 30, "Add JWT auth. It uses RS256.", "Add JWT auth"),
    ],
)
def test_a_title_comes_first_and_no_sentence_is_cut_off(title, instruction, summary, subject):
    assert subject_of(title, instruction, summary) == subject


@pytest.mark.parametrize(
    ("summary", "body"),
    [
        ("Fixed the parser; see #12 and rows[skip].", "Fixed the parser; see #12 and rows[skip]."),
        ("Fixes #12", "Fixes (see) #12"),
        ("CLOSES: owner/repo#12", "CLOSES (see): owner/repo#12"),
        ("resolved\nhttps://example.com/a/b/issues/1", "resolved (see)\nhttps://example.com/a/b/issues/1"),
        ("Implements issue #3, and reopens !4", "Implements (see) issue #3, and reopens (see) !4"),
        ("Fi\0xes #12", "Fixes (see) #12"),
        ("Done [skip ci] [CI SKIP] [no ci] [skip actions]", "Done (skip ci) (CI SKIP) (no ci) (skip actions)"),
        ("***NO_CI***", "(NO_CI)"),
        ("Done\n\nskip-checks: true", "Done\n\n> skip-checks: true"),
        ("Done\r\n\r\nCo-authored-by: A <a@b>", "Done\n\n> Co-authored-by: A <a@b>"),
        ("  Charter-Ledger: a 1 b\n  Charter-Packet: c", "> Charter-Ledger: a 1 b\n>   Charter-Packet: c"),
        ("x" * 70 + " Signed-off-by: A", "x" * 70 + "\n> Signed-off-by: A"),
        ("Done\n---\nThis reverts commit abc.", "Done\n> ---\n> This reverts commit abc."),
        ("- " + "word " * 16, "- " + "word " * 13 + "word\n  word word"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_a_summary_stays_text(summary, body):
    assert body_of(summary) == body


def test_git_finds_only_the_real_trailers():
    summary = "Done\n\n---\n# ------------------------ >8 ------------------------\nReviewed-by: A"
    message = f"Subject\n\n{body_of(summary)}\n\nCharter-Packet: wp-1\n"

    found = subprocess.run(["git", "interpret-trailers", "--parse"], input=message, text=True, capture_output=True)

    assert found.stdout == "Charter-Packet: wp-1\n"


def test_the_requester_is_the_author_whoever_approves(repo):
    repo.commit({"check.sh": "false\n"})
    repo.git("commit", "--allow-empty", "-m", "Earlier", "--author", "Ann Requester <ann@example.com>")
    repo.git("config", "user.email", "ann@example.com")
    packet = repo.add("Mend the check. It is always red.", test_command="sh check.sh")
    run(repo, "echo true > check.sh; charter report --status done --message 'Fixes #1'", worktree=True)
    assert repo.packet(packet).cause == "protected"

    repo.git("config", "user.email", "bob@example.com")
    repo.run("approve", packet)

    def shown(what):
        return repo.git("log", "-1", f"--format={what}", "charter/landed")

    assert shown("%an <%ae>") == "Ann Requester <ann@example.com>"
    assert shown("%B").startswith(f"Mend the check\n\nFixes (see) #1\n\nCharter-Packet: {packet}\n")
    assert shown("%(trailers:key=Charter-Proof,valueonly)") == repo.packet(packet).proof
