"""Hidden tests join the work once it is accepted. Before that they are in no git store."""

from charter.events.packets import Verdict
from charter.events.requests import CheckRan
from charter.git.contents import store_blob
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import with_results
from charter.harness.workspace.checks import write_files
from charter.rules.names import some_names
from charter.rules.verdict import verdict


def add_to_tree(submission: Submission) -> Verdict:
    """For work that is about to land. The runs with the hidden tests were on this very tree, so they judge it."""
    job, git, evidence = submission.job, submission.workspace.git, submission.evidence
    entries = [
        (path, f"{'100755' if file.is_executable else '100644'} {store_blob(git, file.content, path)}")
        for path, file in submission.hidden.items()
    ]
    submission.record(git.overlay(evidence.tree, entries))
    evidence.checks = [
        with_results(job.ledger, run, results) if results else run for run, results in submission.with_hidden.values()
    ]
    job.record(*(CheckRan(**job.ids, tree=evidence.tree, purpose="verdict", check=run) for run in evidence.checks))
    return verdict(submission.packet.work, evidence, "done")


def write_to_checkout(submission: Submission) -> None:
    """For work that is DONE in place. A file that differs from the last commit holds somebody's edit, and stays."""
    git, folder = submission.workspace.git, submission.workspace.directory
    head = git.resolve("HEAD", "tree") or git.text("mktree")
    edited = set(git.changed_paths(head, submission.workspace.snapshot()))
    edited |= {path for path in submission.hidden if (folder / path).exists() and not git.resolve_path(head, path)}
    edited |= {path for path in submission.hidden if (folder / path).resolve() != folder / path}  # behind a link
    write_files(folder, {path: file for path, file in submission.hidden.items() if path not in edited})
    if kept := sorted(edited & set(submission.hidden)):
        submission.job.run.warn_once(
            f"The hidden tests of {submission.packet.id} were not written over your edits to {some_names(kept)}."
        )
