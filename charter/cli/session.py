"""What every command shares: `--json`, `--actor`, and the open ledger."""

import charter


class Session:
    json = False
    actor: str | None = None
    _ledger: "charter.Ledger | None" = None

    def ledger(self, *, check_settings: bool = True) -> "charter.Ledger":
        if self._ledger is None:
            self._ledger = charter.open(actor=self.actor)
            if check_settings:  # so that a mistake shows at once, and not in the middle of the night
                _ = self._ledger.config
        return self._ledger

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()
        self._ledger = self.actor = None


session = Session()
