"""Whether each of a run's packets gets a worktree or the checkout, and making either ready."""

from contextlib import ExitStack

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.git.target import Target
from charter.harness import landing, preflight
from charter.harness.runs import Run
from charter.harness.workspace import last_work
from charter.projections.packets import PacketState


class Isolation:
    def __init__(
        self, run: Run, held: ExitStack, wanted: bool | None = None, base: str | None = None, into: str | None = None
    ) -> None:
        if wanted is False and (base or into):
            raise BadInput("--base and --into are for worktrees.", "Leave them out, or leave out --in-place.")
        self._run, self._held, self._base, self._into = run, held, base, into
        self._wanted = True if base or into else wanted
        self._has_checkout = False
        self._possible = run.ledger.location.git_dir is not None and run.git.resolve(base or "HEAD") is not None
        self.by_default = False
        self.target: Target | None = None
        if self._wanted and run.ledger.location.git_dir is None:
            raise BadInput("Worktrees need a git repository.", "Run `git init` and commit, or use --in-place.")

    def notice_merged(self) -> None:
        """Published work that has been merged since frees its dependants."""
        if self._possible and self._wanted is not False and self._run.ledger.read(landing.published):
            landing.notice_merged(self._run, self._open_target())

    def decide(self, *, several: bool) -> None:
        self.by_default = self._wanted if self._wanted is not None else several and self._possible
        if self.by_default:
            self._open_target()

    def prepare(self, packet: PacketState) -> Target | None:
        """The target for this packet, or None once this run has the checkout to itself."""
        run, last = self._run, last_work(self._run.ledger, packet)
        was_isolated = bool(last and last.workspace and last.workspace.target)
        if packet.phase == "VERIFYING" and not packet.split:  # it is checked again where it was made
            if not was_isolated:
                self._take_checkout()
            return self.target if was_isolated else None
        if self.by_default or (packet.keep and was_isolated) or (self._wanted is None and self._needs_worktree(packet)):
            commands = [check.command for check in (*packet.work.checks(), *run.ledger.config.checks)]
            preflight.warn_of_editable_install(run, commands)
            return self._open_target()
        self._take_checkout()
        return None

    def _needs_worktree(self, packet: PacketState) -> bool:
        """It is to be published, or it builds on landed work that the checkout does not have."""
        ledger, git = self._run.ledger, self._run.git
        ids = [*packet.work.after, *(ledger.read(lambda state: state.children(packet.id)) if packet.split else ())]
        commits = ledger.read(lambda state: [state.packet(each).commit for each in ids])
        tip = git.resolve(f"refs/heads/{ledger.config.worktree.target}") if any(commits) else None
        # With a shared ledger the target is on the git remote, and this host may not have fetched it yet.
        landed = [each for each in commits if each and (ledger.log.remote or (tip and git.is_ancestor(each, tip)))]
        behind = any(not git.is_ancestor(each, "HEAD") for each in landed)
        return self._possible and bool(behind or packet.work.expected_output.type == "pr")

    def _open_target(self) -> Target:
        if self.target is None:
            target = self._run.target(self._into or self._run.ledger.config.worktree.target)
            target.take_in(self._base or "HEAD", only_if_new=bool(self._into and not self._base))
            preflight.warn_of_uncommitted(self._run)
            self.target = target
        return self.target

    def _take_checkout(self) -> None:
        if not self._has_checkout:
            lock = disk.locked(self._run.git.git_dir / "charter-checkout.lock", wait=False)
            if not self._held.enter_context(lock):
                raise CharterError(
                    "Another run is using this checkout.", "Wait for it, or use --worktree.", code="checkout_busy"
                )
            self._has_checkout = True
