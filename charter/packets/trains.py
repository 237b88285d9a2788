"""What each running merge train is doing now. Like an agent's live output, this is only for show."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.ledger.core import Ledger
from charter.rules.train import Standing


class TrainView(Struct, kw_only=True):
    """One run's line of finished packets, from the front. `landing` is true while it holds the turn to land."""

    run: str
    process: int
    target: str
    line: list[Standing]
    landing: bool = False


def trains(ledger: Ledger) -> list[TrainView]:
    """The merge trains of the runs on this machine."""
    found = []
    for path in sorted(_folder(ledger).glob("*.json")):
        with suppress(OSError, msgspec.DecodeError):  # its line has just become empty
            found.append(msgspec.json.decode(path.read_bytes(), type=TrainView))
    return [train for train in found if ledger.log.is_alive(train.run)]


def show_train(ledger: Ledger, train: TrainView) -> None:
    path = _folder(ledger) / f"{train.run}-{train.target.replace('/', '-')}.json"
    with suppress(OSError):  # a full disk is for the log to report
        if not (train.line or train.landing):
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_bytes(msgspec.json.encode(train))
        path.with_suffix(".new").replace(path)


def forget_trains(ledger: Ledger, dead_run: str) -> None:
    for path in _folder(ledger).glob(f"{dead_run}-*"):
        path.unlink(missing_ok=True)


def _folder(ledger: Ledger) -> Path:
    return ledger.location.directory / "cache" / "trains"
