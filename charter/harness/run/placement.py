"""Whether each of a run's packets gets a worktree or the checkout, and making either ready."""

from contextlib import ExitStack
from itertools import count

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.git.target import Target, upstream_of
from charter.git.worktrees import branch_of
from charter.harness.context import Run
from charter.harness.landing import publish
from charter.harness.pull_requests import Follower
from charter.harness.run import claims, preflight
from charter.harness.run.base import finish_repairs, take_in_base
from charter.harness.run.dependencies import is_in, landing_of, restore_dependencies
from charter.harness.upkeep.archiving import PACKETS_BETWEEN_LOOKS, archive_refs
from charter.harness.workspace.checkout import last_work
from charter.harness.workspace.repair import source_of
from charter.harness.workspace.unrecorded_edits import require_recorded_checkout
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.rules.names import printable, some_names
from charter.rules.threads import work_so_far
from charter.specs.coverage import builders_of


class Placement:
    def __init__(
        self, run: Run, held: ExitStack, wanted: bool | None = None, base: str | None = None, into: str | None = None
    ) -> None:
        if wanted is False and (base or into):
            raise BadInput("--base and --into are for worktrees.", "Leave them out, or leave out --in-place.")
        self._run, self._held, self._base, self._into = run, held, base, into
        self._wanted = True if base or into else wanted
        self._has_checkout = False
        branch = branch_of(run.git) if run.ledger.location.git_dir else None  # a watcher stays with it
        self._following = base or (f"refs/heads/{branch}" if branch and run.git.resolve(branch) else "HEAD")
        self._possible = run.ledger.location.git_dir is not None and run.git.resolve(base or "HEAD") is not None
        self.in_worktrees = False
        self.target: Target | None = None
        self._follower = Follower(run, held, self._open_target)
        self.waiting: set[str] = set()  # packets whose dependencies the target has lost
        self._prepared = count()
        self._taken_in_at = 0  # the seq
        if self._wanted and run.ledger.location.git_dir is None:
            raise BadInput("Worktrees need a git repository.", "Run `git init` and commit, or use --in-place.")

    def notice_merged(self) -> None:
        """Published work that has been merged since frees its dependants."""
        self.follow_pull_requests()
        if self._possible and self._wanted is not False and self._run.ledger.read(publish.published):
            publish.notice_merged(self._run, self._open_target())

    def follow_pull_requests(self) -> None:
        if self._uses_forge:
            self._follower.follow()

    @property
    def _uses_forge(self) -> bool:
        return self._possible and self._wanted is not False and self._run.ledger.config.forge.kind is not None

    def decide(self, *, several: bool) -> None:
        self.in_worktrees = self._wanted if self._wanted is not None else several and self._possible
        if self.in_worktrees:
            self._open_target()

    def prepare(self, packet: PacketState) -> Target | None:
        """The target for this packet, or None once this run has the checkout to itself."""
        run, last = self._run, last_work(self._run.ledger, packet)
        if next(self._prepared) % PACKETS_BETWEEN_LOOKS == 0:
            archive_refs(run, self.target)
        if self._uses_forge and packet.work.expected_output.type == "pr":
            self._follower.forge()  # a missing token stops the run before an agent is paid
            if branch := self._follower.branch_for(packet):
                return branch
        was_isolated = bool(last and last.workspace and last.workspace.target)
        if packet.phase == "VERIFYING" or packet.only_checks_left:  # it is checked again where it was made
            if was_isolated:
                return self._open_target() if packet.split else self.target
            self._take_checkout()
            return None
        if branch_of_thread := self._other_branch_of_thread(packet):
            return branch_of_thread
        place = last.workspace.directory if last and last.workspace and packet.keep else None
        kept_elsewhere = self._possible and place not in (None, printable(str(run.ledger.root)))
        if self.in_worktrees and (missing := self._uncommitted_work(packet, last)):
            if self._wanted is None and not self._needs_worktree(packet) and not kept_elsewhere:
                run.warn_once(f"{packet.id} runs in your checkout, since the edits of {missing} are only there.")
                self._take_checkout()
                return None
            run.warn_once(f"{packet.id} will not see the edits of {missing}, which are uncommitted in your checkout.")
        if self.in_worktrees or kept_elsewhere or (self._wanted is None and self._needs_worktree(packet)):
            return self._open_target()
        self._take_checkout()
        return None

    def _other_branch_of_thread(self, packet: PacketState) -> Target | None:
        """A revision follows work that landed with `--into`, unless this run says where to work."""
        run = self._run
        if not packet.revises or self._into or self._wanted is False:
            return None
        landed = landing_of(run, run.ledger.read(lambda state: state.packet(packet.revises or "")))
        if not landed or landed.target == run.ledger.config.worktree.target:
            return None
        branch = run.target(landed.target)
        return branch if branch.find_tip() and not is_in(run, landed, "HEAD") else None

    def _foundations(self, packet: PacketState) -> list[PacketState]:
        """The packets that this one builds on: those that it waits for or revises, and those that built its spec."""
        ledger = self._run.ledger
        ids = dict.fromkeys([*packet.work.after, *builders_of(ledger, packet.work.specs)])
        return ledger.read(lambda state: [*map(state.packet, ids), *work_so_far(state, packet)])

    def _uncommitted_work(self, packet: PacketState, last: RequestState | None) -> str | None:
        """A packet that this one builds on, whose edits were made in the checkout and are not committed yet."""
        ledger, git = self._run.ledger, self._run.git
        others = self._foundations(packet)
        for work in (*(last_work(ledger, each) for each in others if not each.commit), last if packet.keep else None):
            if work and work.workspace and work.workspace.directory == str(ledger.root) and (left := work.recorded):
                trees = left.base_tree, left.tree
                edited = set(git.changed_paths(*trees)) if git.has_trees(*trees) else set()
                if edited and not edited.isdisjoint(preflight.uncommitted(git)):
                    return work.packet
        return None

    def _needs_worktree(self, packet: PacketState) -> bool:
        """It is a repair, or is to be published, or it builds on landed work that the checkout does not have."""
        ledger, git = self._run.ledger, self._run.git
        children = ledger.read(lambda state: list(map(state.packet, state.children(packet.id)))) if packet.split else []
        landed = list(filter(None, (landing_of(self._run, each) for each in (*self._foundations(packet), *children))))
        branch = ledger.config.worktree.target
        tip = git.resolve(f"refs/heads/{branch}") if landed else None
        behind = self._possible and any(
            (ledger.log.remote or each.target == branch or (tip and git.is_ancestor(each.commit, tip)))
            and not is_in(self._run, each, "HEAD")
            for each in landed
        )
        return self._possible and bool(behind or source_of(packet) or packet.work.expected_output.type == "pr")

    def _open_target(self) -> Target:
        if self.target is None:
            target = self._run.target(self._into or self._run.ledger.config.worktree.target)
            self._run.git.require_signing()
            self._take_in(target)
            preflight.warn_of_what_worktrees_lack(self._run)
            self.target = target
        return self.target

    def take_in_base(self) -> None:
        if self.target and self.target.may_follow(self._following):
            before = self.target.find_tip() if self.waiting else None
            self._take_in(self.target)
            if self.waiting and self.target.tip() != before:
                self.waiting.clear()

    def _take_in(self, target: Target) -> None:
        if self._into and not self._base and target.find_tip() is None:
            start = upstream_of(self._run.git, self._into) or self._following
            self._run.observer.notice(f"Creating the branch {self._into} from {start.split('/', 2)[-1]}.")
            target.take_in(start)
        if self._into and not self._base:
            target.take_in(self._following, only_if_new=True)
        else:
            take_in_base(self._run, target, self._following)
        self._taken_in_at = self._run.ledger.position().seq

    def finish_repairs(self) -> None:
        if self.target:
            finish_repairs(self._run, self.target)

    def has_dependencies(self, packet: PacketState, target: Target) -> bool:
        """Whether the target has the work that this packet is after, if need be by putting that back."""
        if why := restore_dependencies(self._run, target, packet, self._taken_in_at):
            self.waiting.add(packet.id)
            self._run.warn_once(
                f"{packet.id} waits: {why}. Bring that work into your base, or take it out of this packet's "
                "--after with `charter edit`."
            )
        return not why

    def _take_checkout(self) -> None:
        if not self._has_checkout:
            lock = disk.Lock(self._run.git.git_dir / "charter-checkout.lock", wait=False)
            if not self._held.enter_context(lock):
                raise CharterError(
                    "Another run is using this checkout.", "Wait for it, or use --worktree.", code="checkout_busy"
                )
            require_recorded_checkout(self._run.ledger)
            self._has_checkout = True
            if others := self._run.ledger.read(claims.claimed_by_hand):
                names = some_names([each.id for each in others])
                self._run.warn_once(f"Edits in this checkout will also count as work on {names}, claimed by hand.")
