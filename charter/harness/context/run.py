"""A run: one process's spell of work. It owns claims and processes for as long as it lives."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial

from charter.events.errors import CharterError
from charter.events.packets import Owner
from charter.events.work import Policy
from charter.git.repository import Git, environment, open_git
from charter.git.target import Target
from charter.harness.process.environment import TAG
from charter.ledger.core import Ledger
from charter.ledger.location import copy_id

ACTOR = "charter"
REQUEST_VARIABLES = (
    "CHARTER_REQUEST_ID",
    "CHARTER_PACKET_ID",
    "CHARTER_PROMPT_FILE",
    "CHARTER_PROMPT_SHA256",
    "CHARTER_INBOX",
    "CHARTER_RUN_LEDGER",
    "CHARTER_ACTOR",
)
# How Charter reaches a shared ledger. Neither an agent nor the code that it wrote gets these.
_LEDGER_ACCESS = ("CHARTER_REMOTE",)
_LIBPQ_ACCESS = ("PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGSSLCERT", "PGSSLKEY")
# The codes of errors that end a run, after which a new one can go on once the network is back.
OUTAGES = ("lease_lost", "remote_unreachable", "remote_busy", "outcome_unknown", "git_remote_unreachable")


class Observer:
    """Hears what a run is doing, from any of its threads. Extend it, and override what you need."""

    def step(self, packet: str, text: str) -> None:
        """A packet's job moved on."""

    def output(self, packet: str, text: str) -> None:
        """Whole lines from an agent, readable and masked. They may hold control characters."""

    def finished(self, packet: str) -> None:
        """The packet's job is over."""

    def notice(self, text: str) -> None:
        """Something about the whole run."""

    def warn(self, text: str) -> None:
        """Something that a person should look at."""


class Interrupted(CharterError):
    """The attempt cannot go on, through no fault of its packet."""

    code = "interrupted"


class Run:
    def __init__(self, ledger: Ledger, observer: Observer | None = None) -> None:
        self.ledger, self.observer = ledger, observer or Observer()
        self.interrupted = False
        self.life = ExitStack()
        self.warnings: list[str] = []
        self._draw_id()

    def _draw_id(self) -> None:
        self.id = "run-" + os.urandom(4).hex()
        self.tag = f"{copy_id(self.ledger.location)}:{self.id}"

    def begin(self) -> None:
        lease_seconds = self.ledger.config.lease_seconds
        self.life.enter_context(self.ledger.log.alive(self.id, lease_seconds, lambda: self.interrupted))
        if self.ledger.log.remote:
            over = threading.Event()
            threading.Thread(target=self._enforce_lease, args=(self.id, self.tag, over), daemon=True).start()
            self.life.callback(over.set)
            self.ledger.log.observe = self.observer.warn

    def _enforce_lease(self, run: str, tag: str, over: threading.Event) -> None:
        """End the agents and checks when the lease does. Their own threads may be waiting on a silent network."""
        from charter.harness.process.supervised import end_processes

        while not over.wait(0.1):
            if not self.ledger.log.holds_lease(run):
                end_processes(lambda each: each.startswith(f"{tag}:"))
                return

    def begin_again(self) -> None:
        """Go on under a new id, and leave what the old one held to recovery. No job may be running."""
        self.life.close()
        self._draw_id()
        self.git.env[TAG] = self.tag
        self.begin()

    @cached_property
    def git(self) -> Git:
        return open_git(self.ledger.location, {TAG: self.tag})

    @property
    def owner(self) -> Owner:
        return Owner(name=self.id, run=self.id, host=os.uname().nodename)

    def target(self, branch: str) -> Target:
        if self.ledger.log.remote is None:
            return Target(self.git, branch)
        from charter.git.remote_target import RemoteTarget

        remote, turn = self.ledger.config.worktree.remote, partial(self._landing_turn, branch)
        return RemoteTarget(self.git, branch, remote, turn, self.guard)

    def _landing_turn(self, branch: str) -> AbstractContextManager[bool]:
        return self.ledger.log.turn(self.id, branch)

    def environment(self) -> dict[str, str]:
        """For a check or a setup command. An agent's adds the request's variables."""
        withheld = (*REQUEST_VARIABLES, *_LEDGER_ACCESS)
        variables = {name: value for name, value in environment().items() if name not in withheld}
        if self.ledger.log.remote:
            from charter.ledger.shared import holds_password

            variables = {
                name: value
                for name, value in variables.items()
                if name not in _LIBPQ_ACCESS and not holds_password(self.ledger.log, value)
            }
        return variables | {TAG: self.tag}

    def guard(self) -> None:
        """Called often while waiting. It raises when the work must stop."""
        if self.interrupted:
            raise Interrupted("the run was interrupted")
        if not self.ledger.log.holds_lease(self.id):
            raise Interrupted("the run lost its lease", code="lease_lost")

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


def current_policy(ledger: Ledger) -> Policy:
    config = ledger.config
    if config.checks:
        from charter.packets.authoring import refuse_secrets

        refuse_secrets(ledger, config.checks)
    return Policy(
        checks=config.checks,
        protected=config.protected,
        trust_agent_commands=config.trust.agent_commands,
        reviewer=config.reviewer,
    )
