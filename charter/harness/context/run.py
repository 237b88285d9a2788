"""A run: one process's spell of work. It owns claims and processes for as long as it lives."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from charter.events.errors import CharterError
from charter.events.packets import Owner
from charter.git.own_repository import users_refs
from charter.git.pull_request_branch import PullRequestBranch
from charter.git.remote_target import RemoteTarget
from charter.git.repository import Git, open_git
from charter.git.target import Target
from charter.harness.context.lease import alive
from charter.harness.context.observer import Observer
from charter.harness.process.environment import TAG
from charter.harness.process.launcher import Launcher
from charter.ledger.core import Ledger
from charter.ledger.location import copy_id
from charter.rules.pull_requests import is_pull_request_branch

# The codes of errors that end a run, after which a new one can go on once the network is back.
OUTAGES = ("lease_lost", "remote_unreachable", "remote_busy", "outcome_unknown", "git_remote_unreachable")


class Interrupted(CharterError):
    """The attempt cannot go on, through no fault of its packet."""

    code = "interrupted"


class Run:
    def __init__(self, ledger: Ledger, observer: Observer | None = None) -> None:
        self.ledger = ledger
        self.observer = observer or Observer()
        self.interrupted = False
        self.halted: CharterError | None = None  # why no further attempt may start
        self.warnings: list[str] = []
        self.base_failures: dict[tuple[object, ...], str | None] = {}  # the failing command, by tree and checks
        self.check_slots: threading.Semaphore | None = None  # if only so many checks may run at once
        self.life = ExitStack()
        self._draw_id()

    def _draw_id(self) -> None:
        self.id = "run-" + os.urandom(4).hex()
        self.tag = f"{copy_id(self.ledger.location)}:{self.id}"
        self.launcher = Launcher(self.ledger, self.tag)

    def begin(self) -> None:
        self.life.enter_context(alive(self.ledger, self.id, self.tag, lambda: self.interrupted))
        self.ledger.log.observe = self.observer.warn

    def begin_again(self) -> None:
        """Go on under a new id, and leave what the old one held to recovery. No job may be running."""
        self.life.close()
        self.halted = None
        self._draw_id()
        self.git.env[TAG] = self.tag
        self.begin()

    @cached_property
    def git(self) -> Git:
        return open_git(self.ledger.location, {TAG: self.tag})

    @cached_property
    def users_refs(self) -> dict[str, str]:
        """What each job's own repository starts with."""
        return users_refs(self.git)

    @property
    def owner(self) -> Owner:
        return Owner(name=self.id, run=self.id, host=os.uname().nodename)

    def target(self, branch: str) -> Target:
        log = self.ledger.log
        if is_pull_request_branch(branch):
            return self.pull_request_branch(branch)
        if log.remote is None:
            return Target(self.git, branch, self._wait)

        remote = self.ledger.config.worktree.remote
        return RemoteTarget(self.git, branch, remote, lambda: log.turn(self.id, branch), self.guard)

    def _wait(self, why: str) -> None:
        self.warn_once(why)
        self.guard()

    def pull_request_branch(self, branch: str) -> PullRequestBranch:
        remote = self.ledger.config.worktree.remote
        return PullRequestBranch(self.git, branch, remote, self.guard, is_team=self.ledger.log.remote is not None)

    def guard(self) -> None:
        """Called often while waiting. It raises when the work must stop."""
        if self.interrupted:
            raise Interrupted("the run was interrupted")
        if not self.ledger.log.holds_lease(self.id):
            raise Interrupted("the run lost its lease", code="lease_lost")

    def halt(self, why: CharterError) -> None:
        """Let the running attempts finish, and start no other. The first cause is the one that is reported."""
        self.halted = self.halted or why

    def warn_once(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.observer.warn(text)


@contextmanager
def start_run(ledger: Ledger, observer: Observer | None = None) -> Iterator[Run]:
    ledger.require_writable()
    run = Run(ledger, observer)
    with run.life:
        run.begin()
        try:
            yield run
        finally:
            ledger.log.observe = None
