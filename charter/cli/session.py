"""What every command shares: `--json`, `--actor`, and the open ledger."""

from importlib.util import find_spec

import charter
from charter import CharterError


class Session:
    json = False
    actor: str | None = None
    _ledger: "charter.Ledger | None" = None

    def __init__(self) -> None:
        self._others: list[charter.Ledger] = []  # those that --ledger names

    def ledger(self, *, check_settings: bool = True) -> "charter.Ledger":
        if self._ledger is None:
            self._ledger = charter.open(actor=self.actor)
            if check_settings:  # so that a mistake shows at once, and not in the middle of the night
                _ = self._ledger.config
        return self._ledger

    def other_ledger(self, path: str) -> "charter.Ledger":
        self._others.append(charter.open(path, actor=self.actor))
        return self._others[-1]

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()
        self._ledger = self.actor = None
        while self._others:
            self._others.pop().close()


session = Session()


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise CharterError(
            f"This needs Charter's `{extra}` extra: {missing[0]} is not installed.",
            f"Install Charter again as you did before, with [{extra}] after its name or path.",
            code="missing_extra",
        )
