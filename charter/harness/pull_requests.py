"""Bringing a pull request and the log into agreement.

A job only records that its commit is published. All that reaches the forge happens here, and each step may be
repeated, so a crash or an outage at any point is mended by the next look.

| The forge has   | Step                                                                          |
| --------------- | ----------------------------------------------------------------------------- |
| nothing         | push the work, and open a pull request                                        |
| an open one     | push any revision; queue one for new comments and failed CI                   |
| a closed one    | push any revision; it needs a person, who may reopen it                       |
| a merged one    | bring the merge to the target, which releases the dependants                  |
"""

import textwrap
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter

from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Comment, Requirement
from charter.events.requests import LandingFinished, PullRequestSeen
from charter.findings import PROOF_WORDS, proof_meaning
from charter.forges.base import Forge, ForgeRefused, Pull
from charter.forges.registry import open_forge
from charter.git.remote_target import PullRequestBranch, RemoteFailed
from charter.git.target import Target, Unmovable
from charter.harness.context import OUTAGES, Interrupted, Run
from charter.ledger.config import ForgeSettings
from charter.names import backticks_for, clipped, fenced, some_names
from charter.packets.revisions import MAX_COMMENTS, queue_revision
from charter.packets.views import Packet, Result, packet_view
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.attempts import ACTOR
from charter.rules.pull_requests import Proposal, is_left_to_forge, proposal_to_revise, proposals
from charter.rules.threads import thread_of

CLOCK_SKEW = timedelta(days=1)  # between this machine and the forge
MAX_TEXT_CHARS = 20_000  # of one comment

# In a description:
MAX_INSTRUCTION_CHARS = 20_000
MAX_ITEM_CHARS = 300
MAX_ITEMS = 40  # in each list. With the limits above, the whole stays below GitHub's 65,536 characters.
WIDTH = 100  # a forge does not wrap code

_MET = {True: "Met", False: "Not met", None: "Not confirmed"}


class Follower:
    def __init__(self, run: Run, held: ExitStack, target: Callable[[], Target]) -> None:
        self._run, self._ledger, self._held, self._target = run, run.ledger, held, target
        self._forges: dict[ForgeSettings, Forge] = {}  # a watcher's settings may change
        self._next_look = 0.0
        self._tried: set[str] = set()  # the packets that it has tried to send since the last look

    def forge(self) -> Forge:
        """Raises if the remote or the token is missing."""
        config = self._ledger.config
        if config.forge not in self._forges:
            url = self._run.git.run("remote", "get-url", "--", config.worktree.remote, ok=None).stdout.decode().strip()
            if not url:
                raise CharterError(
                    f"Pull requests need a git remote, and there is no {config.worktree.remote!r}.",
                    "Add it with `git remote add`, or name another as `remote` under [worktree].",
                    code="no_git_remote",
                )
            self._forges[config.forge] = self._held.enter_context(closing(open_forge(config.forge, url)))
        return self._forges[config.forge]

    def follow(self) -> None:
        """Send new work at once, and look at the rest when that is due. Trouble with the forge never stops a run."""
        if is_due := time.monotonic() >= self._next_look:
            self._tried.clear()
        for proposal in self._ledger.read(_all_proposals if is_due else proposals):
            unsent = {packet.id for packet in proposal.unsent}
            if not is_due and unsent <= self._tried:
                continue
            self._tried |= unsent
            self._try(proposal)
        if is_due:
            self._next_look = time.monotonic() + self._ledger.config.forge.poll_seconds

    def send(self, packet_ids: Collection[str]) -> None:
        """Send these packets' new work, and look at nothing else."""
        for proposal in self._ledger.read(proposals):
            if any(packet.id in packet_ids for packet in proposal.unsent):
                self._try(proposal)

    def branch_for(self, revision: PacketState) -> Target | None:
        """The target of a revision whose pull request is not merged."""
        if (proposal := self._ledger.read(lambda state: proposal_to_revise(state, revision))) is None:
            return None
        branch = self._run.pull_request_branch(proposal.branch)
        with suppress(RemoteFailed):
            if branch.find_tip() is None:
                _push(branch, proposal.members)
        return branch

    def _try(self, proposal: Proposal) -> None:
        self._run.guard()
        try:
            self._look_at(proposal)
        except CharterError as error:
            if isinstance(error, Interrupted) or (error.code in OUTAGES and not isinstance(error, RemoteFailed)):
                raise
            self._run.warn_once(f"{proposal.members[0].id}: {error.message} {error.hint}".strip())

    def _look_at(self, proposal: Proposal) -> None:
        branch = self._run.pull_request_branch(proposal.branch)
        pull = self._pull_request(proposal, branch)
        if pull.state == "merged":
            return self._release(proposal, branch, pull)
        if unsent := proposal.unsent:
            _push(branch, unsent)
            return self._record(proposal.members, _seen(branch, pull))  # CI has not run on it yet
        is_wanted = any(packet.phase == "DONE" for packet in proposal.members)
        is_asking = pull.state == "open" and is_wanted and not proposal.is_being_revised
        unanswered = self._answer(proposal, branch, pull) if is_asking else 0
        return self._record(proposal.members, replace(_seen(branch, pull), unanswered=unanswered))

    def _pull_request(self, proposal: Proposal, branch: PullRequestBranch) -> Pull:
        """One that the log does not know may have been opened just before a crash."""
        forge = self.forge()
        if seen := proposal.seen:
            return forge.get(seen.number)
        first = proposal.members[0]
        since = datetime.fromisoformat(first.created_at) - CLOCK_SKEW
        return forge.find(branch.branch, since) or self._open(first, branch)

    def _open(self, packet: PacketState, branch: PullRequestBranch) -> Pull:
        git, base = self._run.git, self._base_for(packet, branch)
        base_tip = branch.fetch_base(base)
        _push(branch, [packet])
        if not git.is_ancestor(f"{packet.commit}^", base_tip):
            self._run.warn_once(
                f"The pull request of {packet.id} also holds the commits of {self._made_on(packet)} "
                f"that {branch.remote}/{base} lacks."
            )
        title = git.text("log", "-1", "--no-show-signature", "--format=%s", f"{packet.commit}", "--")
        description = description_of(self._ledger.read(lambda state: packet_view(self._ledger, state, packet)))
        return self.forge().open(branch.branch, base, title, self._ledger.masker.mask_text(description))

    def _base_for(self, packet: PacketState, branch: PullRequestBranch) -> str:
        if base := self._ledger.config.forge.base:
            return base
        target = self._made_on(packet)
        return target if not target.startswith("charter/") and branch.remote_has(target) else branch.default_branch()

    def _made_on(self, packet: PacketState) -> str:
        """The target that its work started from."""
        workspace = self._ledger.read(lambda state: state.request(packet.worked or "").workspace)
        assert workspace and workspace.target
        return workspace.target

    def _answer(self, proposal: Proposal, branch: PullRequestBranch, pull: Pull) -> int:
        """Queue a revision for what is new. Returns how much the limit on rounds holds back."""
        comments = new_feedback(self.forge(), pull.number, branch.tip(), proposal.answered, self._run.warn_once)
        if not comments or proposal.rounds >= self._ledger.config.forge.rounds:
            return len(comments)
        revised = [packet for packet in proposal.members if packet.phase == "DONE"][-1]
        key = proposal.key_of_next_round
        revision = queue_revision(self._ledger, revised, "", comments[:MAX_COMMENTS], key=key, actor=ACTOR)
        self._run.observer.notice(f"Queued {revision}, which answers the review of {pull.url}")
        return 0

    def _release(self, proposal: Proposal, branch: PullRequestBranch, pull: Pull) -> None:
        git, merge = self._run.git, pull.merge_commit
        waiting = [packet for packet in proposal.members if not _missed_the_merge(packet)]
        if not waiting:
            return
        head = branch.fetch_merged_head(pull.number)
        late = [packet for packet in waiting if self._came_after(packet, head)]
        merged = [packet for packet in waiting if packet not in late]
        self._record(late, replace(_seen(branch, pull), state="closed", approved_by=(), merged_by=None))
        self._record(merged, _seen(branch, pull))
        if not merged:
            return
        base_tip, target = branch.fetch_base(pull.base), self._target()
        merge = merge if merge and git.is_ancestor(merge, base_tip) else base_tip
        if target.branch in (pull.base, self._made_on(proposal.members[0]), self._ledger.config.worktree.target):
            target.take_in(_with_history(target, merge, head))
        if target.contains(merge):
            self._ledger.transact(lambda state: _landings(state, merged, target.branch), actor=ACTOR)

    def _came_after(self, packet: PacketState, merged_head: str) -> bool:
        """A sent commit that the head lacks is no sign of that by itself: people may have rebased the branch."""
        git, commit = self._run.git, packet.commit or ""
        if git.is_ancestor(commit, merged_head):
            return False
        return packet.pull_request is None or git.is_ancestor(merged_head, commit)

    def _record(self, packets: Sequence[PacketState], seen: PullRequestSeen) -> None:
        def decide(state: State) -> list[Event]:
            standing = (state.packet(each.id) for each in packets)
            outdated = (each for each in standing if each.published == seen.branch and not _knows(each, seen))
            return [replace(seen, packet=each.id) for each in outdated]

        if not all(_knows(packet, seen) for packet in packets):
            for event in self._ledger.transact(decide, actor=ACTOR):
                assert isinstance(event, PullRequestSeen)
                standing = "out of the merge queue" if event.ejected else event.state
                self._run.observer.notice(f"{event.packet}: its pull request is {standing}: {event.url}")


def _all_proposals(state: State) -> list[Proposal]:
    """Those of rejected work too, which people may merge until they close them."""
    found = {each.branch: each for each in proposals(state)}
    for packet in state.packets(Selection(phases=("CANCELLED",))):
        if packet.published and packet.pull_request and is_left_to_forge(packet):
            found.setdefault(packet.published, Proposal(packet.published, thread_of(state, packet)))
    return list(found.values())


def _push(branch: PullRequestBranch, packets: Sequence[PacketState]) -> None:
    for packet in packets:
        assert packet.commit
        branch.obtain(packet.commit)
        try:
            branch.add(packet.commit)
        except Unmovable as error:
            hint = f"If they conflict, run `charter cancel {packet.id}` and then `charter retry {packet.id} --keep`."
            raise Unmovable(f"{packet.id} cannot be added to {branch.branch}. {error.message}", hint) from None


def _with_history(target: Target, merge: str, head: str) -> str:
    """A squash or a rebase hides from git that the pull request held commits of the target."""
    git = target.git
    shared = git.text("merge-base", target.tip(), head)
    if target.contains(merge) or git.is_ancestor(shared, merge):
        return merge
    return git.lasting_commit(git.tree_of(merge), [shared, merge], f"Merge {merge[:12]} into {target.branch}")


def _seen(branch: Target, pull: Pull) -> PullRequestSeen:
    """For no packet yet."""
    return PullRequestSeen(
        packet="",
        branch=branch.branch,
        url=pull.url,
        number=pull.number,
        state=pull.state,
        commit=pull.merge_commit,
        approved_by=pull.approved_by,
        merged_by=pull.merged_by,
        ejected=pull.ejected,
    )


def _knows(packet: PacketState, seen: PullRequestSeen) -> bool:
    news = attrgetter("url", "state", "unanswered", "ejected")
    return packet.pull_request is not None and news(packet.pull_request) == news(seen)


def _missed_the_merge(packet: PacketState) -> bool:
    seen = packet.pull_request
    return seen is not None and seen.state == "closed" and seen.commit is not None


def _landings(state: State, packets: Sequence[PacketState], target: str) -> list[Event]:
    return [
        LandingFinished(packet=packet.id, request=packet.worked, target=target, commit=packet.commit)
        for packet in packets
        if packet.worked and packet.commit and state.packet(packet.id).published == packet.published
    ]


def new_feedback(
    forge: Forge, number: int, commit: str, answered: Collection[str], warn: Callable[[str], None]
) -> list[Comment]:
    """The comments on a pull request, and the CI that failed on `commit`, its tip, unless they are answered.

    What someone without write access says is dropped here, unread.
    """

    @cache
    def may_write(user: str) -> bool:
        try:
            return forge.may_write(user)
        except ForgeRefused as error:
            warn(f"The comments of {user} do not count. {error.message} {error.hint}")
            return False

    remarks = [each for each in forge.remarks(number) if each.key not in answered and may_write(each.author)]
    found = [
        Comment(text=each.text[:MAX_TEXT_CHARS], file=each.path, line=each.line, author=each.author, source=each.key)
        for each in remarks
    ]
    for job in forge.failed_jobs(commit, warn):
        if (key := f"ci:{commit}:{job.name}") not in answered:
            text = "\n".join(filter(None, (f"{job.name} failed.", job.url, job.text)))
            found.append(Comment(text=text[:MAX_TEXT_CHARS], author="CI", source=key))
    return found


def description_of(packet: Packet) -> str:
    """Markdown. What a person or an agent wrote is set as code, so it cannot mention, close or load anything."""
    assert packet.result
    sections = [
        ("Instruction", [_block(packet.instruction)]),
        ("Criteria", _bullets([f"{_MET[met]}: {_code(text)}" for text, met in packet.result.criteria_met.items()])),
        ("Requirements", _bullets([_requirement(each) for each in packet.result.requirements])),
        ("Checks", list(_checks(packet.result))),
        ("Proof", list(_proof(packet.result))),
    ]
    parts = [part for heading, content in sections if content for part in (f"## {heading}", *content)]
    return "\n\n".join([*parts, f"Opened by Charter for the packet `{packet.id}`."])


def _requirement(requirement: Requirement) -> str:
    return f"{_code(requirement.ref)}: {_code(some_names(requirement.tests)) if requirement.tests else '**no test**'}"


def _checks(result: Result) -> Iterator[str]:
    lines = []
    for check in result.verification_result.checks:
        word = "Passed on a retry" if check.flaky else "Passed" if check.passed else "Failed"
        lines.append(f"{word}{'' if check.required else ' (optional)'}: {_code(check.command)}")
    yield from _bullets(lines)
    if not result.verified:
        yield f"This work is **not verified**: {_code(result.unverified_reason or 'no reason is recorded')}"


def _proof(result: Result) -> Iterator[str]:
    proof = result.proof or "none"
    yield f"**{PROOF_WORDS[proof].capitalize()}.** {proof_meaning(proof)}"
    if result.proof == "none" and result.proof_reason:
        yield _code(result.proof_reason)
    yield from _bullets([_code(test) for test in result.proving_tests])


def _bullets(items: list[str]) -> list[str]:
    more = [f"and {len(items) - MAX_ITEMS} more"] if len(items) > MAX_ITEMS else []
    return ["\n".join(f"- {item}" for item in [*items[:MAX_ITEMS], *more])] if items else []


def _block(text: str) -> str:
    lines = text.strip()[: MAX_INSTRUCTION_CHARS + 1].splitlines()
    wrapped = [textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines]
    return fenced(clipped("\n".join(wrapped), MAX_INSTRUCTION_CHARS), "text")


def _code(text: str) -> str:
    line = clipped(" ".join(text.split()), MAX_ITEM_CHARS)
    ticks = backticks_for(line)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
