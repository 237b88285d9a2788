"""A repair: a packet whose agent starts from the merge of a base into the target.

It lands as one commit, like any packet. Then a merge commit that changes no file tells git that the base is in.
"""

import re

from charter.git.target import Unmovable
from charter.harness.workspace.worktree import Worktree
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State

REPAIR_KEY = "repair:"  # then the commit to merge, a colon, and the repair's number


def source_of(packet: PacketState) -> str | None:
    """The commit that a repair merges. Only a person chooses that, and no agent."""
    found = re.match(f"{REPAIR_KEY}([0-9a-f]{{40,64}}):", packet.key or "")
    return found[1] if found and packet.depth == 0 else None


def repair_branch(packet: PacketState) -> str:
    """Only a worktree that started from the merge has a branch of this name."""
    return f"charter/{packet.id}/repair"


def begin_repair(worktree: Worktree) -> Worktree:
    """Give a repair with no edits yet the merged files. Any other worktree stays as it is."""
    if (source := source_of(worktree.packet)) and worktree.tree == worktree.base_tree:
        worktree.target.obtain(source)
        if worktree.git.resolve(source) is None:
            raise Unmovable(
                f"{worktree.packet.id} is to merge {source[:12]}, which this repository lacks.",
                "Cancel that packet. The next run prints a new repair, if one is still needed.",
            )
        worktree.branch = repair_branch(worktree.packet)
        worktree.tree, worktree.conflicts = worktree.git.merge(worktree.base_commit, source)
    return worktree


def landed_repairs(state: State, branch: str) -> list[tuple[PacketState, str]]:
    """Each with the commit that it merged."""
    found = []
    for packet in state.packets(Selection(key_prefix=REPAIR_KEY, phases=("DONE",)), "created"):
        place = state.request(packet.worked).workspace if packet.worked and packet.commit else None
        if place and (place.target, place.branch) == (branch, repair_branch(packet)) and (source := source_of(packet)):
            found.append((packet, source))
    return found
