"""Where each of a run's packets goes: to a worktree of its target, or with `--in-place` or no commit, the checkout."""

from collections.abc import Collection
from contextlib import ExitStack
from itertools import count

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.git.repository import Git
from charter.git.target import Target, upstream_of
from charter.git.worktrees import branch_of, finish_fast_forward
from charter.harness.checkout import require_recorded_checkout, why_not_here
from charter.harness.claims import claimed_by_hand
from charter.harness.context import Run
from charter.harness.job import needs_agent
from charter.harness.kept_refs import PACKETS_BETWEEN_LOOKS, archive_refs
from charter.harness.pull_requests import Follower
from charter.harness.target import (
    finish_repairs,
    lost_dependencies,
    notice_merged,
    published,
    require_pushed,
    restore_lost_work,
    take_in_base,
)
from charter.harness.workspace import lacked_by, last_work
from charter.location import CONFIG_NAME
from charter.names import some_names
from charter.projections.packets import PacketState
from charter.rules.pull_requests import is_pull_request_branch


class Placement:
    def __init__(
        self, run: Run, held: ExitStack, wanted: bool | None = None, base: str | None = None, into: str | None = None
    ) -> None:
        if wanted is False and (base or into):
            raise BadInput("--base and --into are for worktrees.", "Leave them out, or leave out --in-place.")
        self._run, self._held, self._base, self._into = run, held, base, into
        self._has_checkout = False
        has_commit = run.ledger.location.git_dir is not None and run.git.resolve("HEAD") is not None
        branch = branch_of(run.git) if has_commit else None  # a watcher stays with it
        self._following = base or (f"refs/heads/{branch}" if branch else "HEAD")
        self.in_worktrees = bool(base or into or (has_commit if wanted is None else wanted))
        self.target: Target | None = None
        self._follower = Follower(run, held, self._open_target)
        self.waiting: set[str] = set()  # packets that build on work which their place lacks
        self._prepared = count()
        if self.in_worktrees and run.ledger.location.git_dir is None:
            raise BadInput("Worktrees need a git repository.", "Run `git init` and commit, or use --in-place.")

    def notice_merged(self) -> None:
        """Published work that has been merged since frees its dependants."""
        self.follow_pull_requests()
        if self.in_worktrees and self._run.ledger.read(published):
            notice_merged(self._run, self._open_target())

    def follow_pull_requests(self) -> None:
        if self._uses_forge:
            self._follower.follow()

    def send_pull_requests(self, packet_ids: Collection[str]) -> None:
        if self._uses_forge:
            self._follower.send(packet_ids)

    @property
    def _uses_forge(self) -> bool:
        return self.in_worktrees and self._run.ledger.config.forge.kind is not None

    def get_ready(self) -> None:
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
        made_for = last.workspace.target if last and last.workspace else None
        if packet.phase == "VERIFYING" or packet.only_checks_left:  # it is checked again where it was made
            if made_for:
                return self._open_target() if packet.split else run.target(made_for)
        elif self.in_worktrees or (packet.keep and made_for):
            other = self._other_branch_of_edits(packet) or self._other_branch_of_thread(packet)
            return other or self._open_target()
        self._take_checkout()
        return None

    def _other_branch_of_edits(self, packet: PacketState) -> Target | None:
        """Kept edits and children stay with the branch that `--into` named for them, unless this run names one."""
        ledger, parent = self._run.ledger, packet.work.parent
        if parent and not packet.keep:
            packet = ledger.read(lambda state: state.packet(parent))
            if packet.cause != "children":
                return None
        last = last_work(ledger, packet) if packet.keep else None
        made_for = last.workspace.target if last and last.workspace else None
        is_usual = made_for == ledger.config.worktree.target or is_pull_request_branch(made_for)
        if not made_for or is_usual or self._into:
            return None
        branch = self._run.target(made_for)
        return branch if branch.find_tip() else None

    def _other_branch_of_thread(self, packet: PacketState) -> Target | None:
        """A revision follows work that landed with `--into`, unless this run says where to work."""
        run = self._run
        if not packet.revises or self._into:
            return None
        revised = run.ledger.read(lambda state: state.packet(packet.revises or ""))
        if not revised.commit or revised.landed_on in (None, run.ledger.config.worktree.target):
            return None
        branch = run.target(revised.landed_on or "")
        return branch if branch.find_tip() and lacked_by(run.git, "HEAD", [revised]) else None

    def _open_target(self) -> Target:
        if self.target is None:
            target = self._run.target(self._into or self._run.ledger.config.worktree.target)
            self._run.git.require_signing()
            finish_fast_forward(self._run.git)
            self._take_in(target)
            _warn_of_what_worktrees_lack(self._run)
            self.target = target
        return self.target

    def take_in_base(self) -> None:
        if self.target:
            before = self.target.find_tip() if self.waiting else None
            if self.target.may_follow(self._following):
                self._take_in(self.target)
            else:
                restore_lost_work(self._run, self.target)
            if self.waiting and self.target.tip() != before:
                self.waiting.clear()

    def _take_in(self, target: Target) -> None:
        """A branch that was named with --into takes in other commits only with --base."""
        if self._base or not self._into:
            take_in_base(self._run, target, self._following, is_named=bool(self._base))
        elif target.find_tip() is None:
            start = upstream_of(self._run.git, self._into) or self._following
            require_pushed(target, start)
            self._run.observer.notice(f"Creating the branch {self._into} from {start.split('/', 2)[-1]}.")
            target.take_in(start)
        restore_lost_work(self._run, target)

    def finish_repairs(self) -> None:
        if self.target:
            finish_repairs(self._run, self.target)

    def has_dependencies(self, packet: PacketState, target: Target | None) -> bool:
        """Whether the target or the checkout has the work that this packet builds on. A target may get that back."""
        run, problem = self._run, None
        if target and (lost := lost_dependencies(run, target, packet)):
            problem = f"{packet.id} waits: {target.branch} no longer has the work of {some_names(lost)}."
        elif not target and needs_agent(packet) and (refusal := why_not_here(run.ledger, run.git, packet)):
            problem = f"{refusal.message} {refusal.hint}"
        if problem:
            self.waiting.add(packet.id)
            run.warn_once(problem)
        return not problem

    def _take_checkout(self) -> None:
        if not self._has_checkout:
            lock = disk.Lock(self._run.git.git_dir / "charter-checkout.lock", wait=False)
            if not self._held.enter_context(lock):
                raise CharterError(
                    "Another run is using this checkout.", "Wait for it, or leave out --in-place.", code="checkout_busy"
                )
            require_recorded_checkout(self._run.ledger)
            self._has_checkout = True
            if others := self._run.ledger.read(claimed_by_hand):
                names = some_names([each.id for each in others])
                self._run.warn_once(f"Edits in this checkout will also count as work on {names}, claimed by hand.")


def _uncommitted(git: Git) -> list[str]:
    entries = git.paths("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return [entry[3:] for entry in entries if entry[3:] not in (CONFIG_NAME, *git.left_out)]


def _warn_of_what_worktrees_lack(run: Run) -> None:
    if paths := _uncommitted(run.git):
        run.warn_once(
            f"Agents will not see your uncommitted changes: {some_names(paths)}. Commit them, or use --in-place."
        )
    if (run.ledger.root / ".gitmodules").exists() and not run.ledger.config.worktree.setup:
        run.warn_once(
            "Submodules are empty in a worktree, and edits inside them are not kept. To fill them, put "
            'setup = "git submodule update --init --recursive" under [worktree] in charter.toml.'
        )
