"""What every command shares: `--json`, `--actor`, and the open ledger."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charter.ledger.core import Ledger


class Session:
    json = False
    actor: str | None = None
    _ledger: "Ledger | None" = None

    def ledger(self, *, check_settings: bool = True) -> "Ledger":
        from charter.ledger.core import open_ledger

        if self._ledger is None:
            self._ledger = open_ledger(actor=self.actor)
            if check_settings:  # so that a mistake shows at once, and not in the middle of the night
                _ = self._ledger.config
        return self._ledger

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()
        self._ledger = self.actor = None


session = Session()
