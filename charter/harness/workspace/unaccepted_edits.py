"""Edits that stopped packets left in a checkout. No later packet may rely on them as if a person had made them."""

from collections.abc import Iterator

from charter.events.errors import CharterError
from charter.events.requests import TreeRecorded
from charter.git.repository import Change, Git
from charter.git.snapshots import snapshot
from charter.ledger.config import CONFIG_NAME
from charter.ledger.core import Ledger
from charter.projections.state import Selection, State
from charter.rules.names import printable

MAX_PACKETS = 50  # the latest ones


def unaccepted_edits(
    ledger: Ledger, git: Git, tree: str | None = None, *, only_committed: bool = False
) -> Iterator[tuple[str, Change]]:
    """Those that the checkout or `tree` still has, latest first. A person accepts one by approving or committing it.

    A worktree starts from a commit, so it can have only those that an agent committed itself.
    """

    def query(state: State) -> list[TreeRecorded]:
        packets = state.packets(Selection(left_edits=True), "updated", MAX_PACKETS)
        lasts = [(packet, state.request(packet.worked)) for packet in packets if packet.worked and not packet.owner]
        return [
            last.recorded
            for packet, last in lasts
            if last.recorded and last.workspace and last.workspace.directory == printable(str(git.work_tree))
            if packet.approved_tree != last.recorded.tree and not (last.report and last.report.via == "manual")
        ]

    records = [each for each in ledger.read(query) if each.committed or not only_committed]
    if not (records := [each for each in records if git.resolve(each.tree, "tree")]):
        return
    tree = tree or snapshot(git)
    head = git.resolve("HEAD", "tree")
    uncommitted = set(git.changed_paths(head, tree)) if head and not only_committed else set()
    for recorded in records:
        since = set(git.changed_paths(recorded.tree, tree))
        edits = [
            change
            for change in git.changes(recorded.base_tree, recorded.tree)
            if change.path not in since
            and (not head or change.path in uncommitted or printable(change.path) in recorded.committed)
        ]
        yield from ((recorded.packet, change) for change in edits)
        if recorded is not records[-1]:  # an earlier packet's edit may lie under this one's
            tree = git.overlay(tree, ((change.path, change.old) for change in edits))


def require_accepted_settings(ledger: Ledger, git: Git) -> None:
    """The settings name commands that run outside any sandbox, so an agent's edit of them must not take effect."""
    for packet, change in unaccepted_edits(ledger, git):
        if change.path == CONFIG_NAME:
            raise CharterError(
                f"{CONFIG_NAME} holds a change by {packet} that nobody has approved.",
                f"Read `charter show {packet} --diff`. Then approve it, or commit or restore the file.",
                code="unapproved_settings",
            )
