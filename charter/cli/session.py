"""What every command shares: `--json`, `--actor`, and the open ledger."""

import charter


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
