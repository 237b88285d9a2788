"""The tests that a revision's own thread added. It may change them, and they never count as given."""

from collections.abc import Iterator

from charter.events.requests import TreeRecorded
from charter.events.work import Policy
from charter.harness.gates.change import Change
from charter.harness.workspace.checkout import Workspace
from charter.judge.files.roles import is_test_file, last_match
from charter.judge.files.splitting import ThreadTests
from charter.judge.languages import language_of
from charter.ledger.core import Ledger
from charter.packets.hidden import read_hidden
from charter.projections.packets import PacketState
from charter.rules.threads import work_so_far


def tests_of_thread(ledger: Ledger, workspace: Workspace, revision: PacketState, policy: Policy) -> ThreadTests:
    """Hidden tests joined the thread's files, but a person wrote them."""
    found, protected = ThreadTests(), (*policy.protected, *revision.work.protected)
    for packet, recorded in _earlier_work(ledger, workspace, revision):
        change = Change(workspace.git, recorded.base_tree, recorded.tree, packet.work, policy, str(ledger.root))
        hidden = read_hidden(ledger, packet.work.hidden_blob) if packet.work.hidden_blob else {}
        tests = [
            each for each in change.split.tests if each.path not in hidden and not last_match(each.path, protected)
        ]
        found.tests += [
            each
            for each in tests
            if each.name is not None and (each.kind == "added" or (each.kind == "moved" and found.has(each)))
        ]
        for path in {each.path for each in tests if each.name is not None or language_of(each.path) is None}:
            before, after = change.old.entries.get(path), change.new.entries.get(path)
            if after and is_test_file(path) and (before is None or before.name == found.files.get(path)):
                found.files[path] = after.name
    return found


def _earlier_work(
    ledger: Ledger, workspace: Workspace, revision: PacketState
) -> Iterator[tuple[PacketState, TreeRecorded]]:
    """Work whose trees are gone, or never left another host's checkout, grants nothing."""
    if not revision.revises:
        return
    worked = ledger.read(
        lambda state: [(each, state.request(each.worked)) for each in work_so_far(state, revision) if each.worked]
    )
    for packet, request in worked:
        if recorded := request.recorded:
            if workspace.target:
                workspace.target.obtain(recorded.base_tree, recorded.tree)
            hidden = packet.work.hidden_blob
            knows_hidden_tests = hidden is None or ledger.log.blobs.find(hidden)
            if knows_hidden_tests and workspace.git.has_trees(recorded.base_tree, recorded.tree):
                yield packet, recorded
