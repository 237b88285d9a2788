"""Which packets a pull request holds, and when its comments may start a revision."""

from collections.abc import Sequence

from msgspec import Struct

from charter.events.requests import PullRequestSeen
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.threads import thread_of

BRANCH_PREFIX = "charter/pr/"


def new_branch(packet: PacketState) -> str:
    """Work that is done again has more requests, and so gets a pull request of its own."""
    return f"{BRANCH_PREFIX}{packet.id}/{len(packet.requests)}"


def is_pull_request_branch(branch: str | None) -> bool:
    return branch is not None and branch.startswith(BRANCH_PREFIX)


def is_left_to_forge(packet: PacketState) -> bool:
    """Whether only the forge can tell that it is merged. The work of a closed one may be merged by hand."""
    is_closed = packet.pull_request is not None and packet.pull_request.state == "closed"
    return is_pull_request_branch(packet.published) and not is_closed


class Proposal(Struct, frozen=True):
    """The work of one thread that is published on one branch, and has not reached the target."""

    branch: str
    thread: Sequence[PacketState]

    @property
    def members(self) -> list[PacketState]:
        """Oldest first. Rejected work is one only if it was pushed before that."""
        on_branch = (packet for packet in self.thread if packet.published == self.branch)
        return [packet for packet in on_branch if packet.phase == "DONE" or packet.pull_request]

    @property
    def unsent(self) -> list[PacketState]:
        return [packet for packet in self.members if packet.pull_request is None]

    @property
    def seen(self) -> PullRequestSeen | None:
        """What the log knows of its pull request. That of a packet which the merge has released counts too."""
        known = (packet.pull_request for packet in self.thread if packet.pull_request)
        return next((each for each in known if each.branch == self.branch), None)

    @property
    def is_being_revised(self) -> bool:
        """A revision that failed or is blocked counts, since it needs a person before another could help."""
        return any(packet.phase not in ("DONE", "CANCELLED") for packet in self.thread)

    @property
    def answered(self) -> set[str]:
        """The keys of the comments and failed CI jobs that a revision has been given."""
        return {comment.source for packet in self.thread for comment in packet.comments if comment.source}

    @property
    def rounds(self) -> int:
        return sum(packet.key is not None and packet.key.startswith(f"{self.branch}:") for packet in self.thread)

    @property
    def key_of_next_round(self) -> str:
        """Two runs that see the same comments then queue one revision."""
        return f"{self.branch}:round-{self.rounds + 1}"


def proposals(state: State) -> list[Proposal]:
    found: dict[str, Proposal] = {}
    for packet in state.packets(Selection(needs_person=True, phases=("DONE",)), "created"):
        if packet.published and is_pull_request_branch(packet.published) and packet.published not in found:
            found[packet.published] = Proposal(packet.published, thread_of(state, packet))
    return list(found.values())


def proposal_to_revise(state: State, revision: PacketState) -> Proposal | None:
    """The one that this revision is to join. After a merge there is none, and it gets a pull request of its own."""
    thread = thread_of(state, revision) if revision.revises else []
    for packet in reversed(thread):
        if packet.published and is_pull_request_branch(packet.published):
            proposal = Proposal(packet.published, thread)
            if proposal.members and not (proposal.seen and proposal.seen.state == "merged"):
                return proposal
    return None
