"""What reading a change shows, with no run: it adds a secret, rewrites its own rules, or weakens what judges it."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import ClassVar

from charter.events.packets import Cause
from charter.findings import Finding, Hold, Place
from charter.judge.change import Change, Policy, SecretFinder
from charter.judge.checks import Checks
from charter.judge.files.values import Shortcut
from charter.location import CONFIG_NAME
from charter.names import matcher, some_names


class AddsSecret(Hold, frozen=True):
    topic: ClassVar[str] = "secret"
    cause: ClassVar[Cause] = "secret"

    lines: tuple[Place, ...]

    def sentence(self) -> str:
        return f"it adds what looks like a secret, at {some_names([f'{path}:{line}' for path, line in self.lines])}"

    def advice(self) -> str:
        return "A secret must not be committed. Read it from the environment instead."

    def way_out(self) -> str:
        return "If it is no secret, report done again and say so. A person will decide."

    def places(self) -> Sequence[Place]:
        return self.lines


class OwnRulesChanged(Hold, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"it changes {CONFIG_NAME}"
            if self.paths == (CONFIG_NAME,)
            else f"it changes its own spec: {some_names(self.paths)}"
        )

    def places(self) -> Sequence[Place]:
        return list(map(Place, self.paths))


class TakesShortcut(Hold, frozen=True):
    shortcut: Shortcut

    @property
    def kind(self) -> str:
        return self.shortcut.kind

    def sentence(self) -> str:
        line = f":{self.shortcut.line}" if self.shortcut.line else ""
        return f"{self.shortcut.text}, at {self.shortcut.path}{line}"

    def places(self) -> Sequence[Place]:
        return [Place(self.shortcut.path, self.shortcut.line)]


def no_secret_is_added(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if lines := new_secrets(change, policy.secrets_in):
        yield AddsSecret(tuple(lines))


def new_secrets(change: Change, secrets_in: SecretFinder | None) -> list[Place]:
    """Where the change has something that Charter would mask, and that is nowhere in the base."""
    if secrets_in is None:
        return []
    change.new.load(change.paths)
    is_old = cache(partial(change.repository.holds, change.base_tree))
    return [
        Place(path, line)
        for path in change.paths
        for line, secret in secrets_in(change.new.read(path) or b"")
        if not all(map(is_old, filter(None, secret.splitlines())))
    ]


def own_rules_stand(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    """An agent may not rewrite what it is told to do, or how it is judged."""
    if CONFIG_NAME in change.paths:
        yield OwnRulesChanged((CONFIG_NAME,))
    may_change = matcher(policy.leave.may_change)
    changed = change.with_inherited.paths if policy.own_rules else ()
    if specs := [path for path in changed if path in policy.own_rules and not may_change(path)]:
        yield OwnRulesChanged(tuple(specs))


def no_shortcut_is_taken(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if change.with_inherited.paths:
        yield from map(TakesShortcut, change.with_inherited.split(policy).shortcuts)
