"""A repair: a packet whose agent starts from the merge of a base into the target.

It lands as one commit, like any packet. Then a merge commit that changes no file tells git that the base is in.
"""

import re

from charter.git.target import Target, Unmovable
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State

REPAIR_KEY = "repair:"  # then the commit to merge, a colon, and whatever makes the key new


def source_of(packet: PacketState) -> str | None:
    """The commit that a repair merges. Only a person chooses that, and no agent."""
    found = re.match(f"{REPAIR_KEY}([0-9a-f]{{40,64}}):", packet.key or "")
    return found[1] if found and packet.depth == 0 else None


def repair_branch(packet: PacketState) -> str:
    """Only a worktree that started from the merge has a branch of this name."""
    return f"charter/{packet.id}/repair"


def start_of_repair(source: str, target: Target, tip: str) -> tuple[str, tuple[str, ...]]:
    """The merged tree, and the paths that conflict in it."""
    target.obtain(source)
    if target.git.resolve(source) is None:
        raise Unmovable(
            f"A repair is to merge {source[:12]}, which this repository lacks.",
            "Cancel that packet. The next run prints a new repair, if one is still needed.",
        )
    return target.git.merge(tip, source)


def landed_repairs(state: State, branch: str) -> list[tuple[PacketState, str]]:
    """Each with the commit that it merged."""
    found = []
    for packet in state.packets(Selection(key_prefix=REPAIR_KEY, phases=("DONE",)), "created"):
        place = state.request(packet.worked).workspace if packet.worked and packet.commit else None
        if place and (place.target, place.branch) == (branch, repair_branch(packet)) and (source := source_of(packet)):
            found.append((packet, source))
    return found
