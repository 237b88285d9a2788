"""The board: packets.json and results.json, for programs that read work packets as plain files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.packets.views import Packet, Result, packet_view
from charter.projections.state import Selection, State

_BOARD_NAMES = {"verification_spec": "verificationSpec", "verification_result": "verificationResult"}


class BoardExport(Struct):
    folder: str
    seq: int
    packets: int
    results: int


class _Entry(Struct):
    id: str = ""
    packet_id: str = ""


def export_board(ledger: Ledger, folder: Path | str, *, at: Moment | None = None) -> BoardExport:
    """Write both files from one state. They replace an earlier export, but never a board that has other packets."""
    folder = Path(folder).expanduser()

    def write(state: State) -> BoardExport:
        for name in ("packets.json", "results.json"):
            _refuse_to_lose(folder / name, state)
        results: list[bytes] = []

        def packets() -> Iterator[bytes]:
            for each in state.packets(Selection(), "created"):
                packet = packet_view(ledger, state, each)
                if packet.result:
                    results.append(_line(packet.result))
                yield _line(packet, status=packet.legacy_status)

        folder.mkdir(parents=True, exist_ok=True)
        disk.write_file(folder / "packets.json", _array(packets()))
        disk.write_file(folder / "results.json", _array(results))
        return BoardExport(str(folder), state.position.seq, state.count(Selection()), len(results))

    try:
        return ledger.read(write, at)
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}.", "Name a folder that you may write to.") from None


def _line(view: Packet | Result, **changes: str) -> bytes:
    fields = {_BOARD_NAMES.get(name, name): value for name, value in asdict(view).items() if name != "result"}
    return msgspec.json.encode(fields | changes)


def _array(lines: Iterable[bytes]) -> Iterator[bytes]:
    """One entry a line, so that a diff of two exports is short."""
    yield b"["
    for index, line in enumerate(lines):
        yield (b",\n" if index else b"\n") + line
    yield b"\n]\n"


def _refuse_to_lose(file: Path, state: State) -> None:
    if not file.exists():
        return
    try:
        ids = {entry.packet_id or entry.id for entry in msgspec.json.decode(file.read_bytes(), type=list[_Entry])}
    except (msgspec.DecodeError, UnicodeDecodeError):
        ids = {""}
    if ids - state.taken([*ids]):
        raise CharterError(
            f"{file} holds something that this ledger does not, so it was not replaced.",
            "Import it first, remove it, or export to another folder.",
            code="exists",
        )
