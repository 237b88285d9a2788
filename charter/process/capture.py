"""Output of any size and any bytes: masked as it arrives, kept on disk, and bounded."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from charter.events.blobs import Blobs
from charter.masking import Masker, mask_private_keys, unfinished_key

MAX_STREAM_BYTES = 256 << 20
MAX_LINE_BYTES = 8 << 20
_HELD_BACK_BYTES = 1 << 14  # of a line that is cut, in case a secret lies across the cut


class Capture:
    """One stream in `path`. Past half the limit it goes on in two more files, which take turns to hold its end."""

    def __init__(self, path: Path, masker: Masker) -> None:
        self.path, self._masker = path, masker
        self._file = path.open("wb", buffering=0)
        self._room = MAX_STREAM_BYTES // 2
        self._part = 0
        self._pending = bytearray()
        self._key_so_far = b""

    def add(self, data: bytes) -> bytes:
        """Take any piece, and return the masked lines that it completes."""
        self._pending += data
        if (newline := data.rfind(b"\n")) >= 0:
            return self._pass_on(len(self._pending) - len(data) + newline + 1)
        if len(self._pending) > MAX_LINE_BYTES:
            self._pending = bytearray(self._masker.mask(bytes(self._pending)))
            return self._pass_on(max(0, len(self._pending) - _HELD_BACK_BYTES))
        return b""

    def finish(self) -> bytes:
        """Return the last line, if it had no LF."""
        with closing(self):
            return self._pass_on(len(self._pending))

    def close(self) -> None:
        self._file.close()

    def _pass_on(self, size: int) -> bytes:
        lines = self._masked(bytes(self._pending[:size]))
        del self._pending[:size]
        rest = memoryview(lines)
        while rest:
            if not self._room:
                self._next_part()
            written = self._file.write(rest[: self._room])
            self._room -= written
            rest = rest[written:]
        return lines

    def _masked(self, lines: bytes) -> bytes:
        """A private key may come in several pieces, and only its first line says what it is."""
        passed_on = self._key_so_far
        self._key_so_far = unfinished_key(passed_on + lines)
        if passed_on:
            lines = mask_private_keys(passed_on + lines).split(b"\n", passed_on.count(b"\n"))[-1]
        return self._masker.mask(lines)

    def _next_part(self) -> None:
        self._file.close()
        self._part += 1
        self.path.with_suffix(f".{self._part - 2}").unlink(missing_ok=True)
        self._file = self.path.with_suffix(f".{self._part}").open("wb", buffering=0)
        self._room = MAX_STREAM_BYTES // 4


def store(blobs: Blobs, path: Path) -> str:
    """Make a blob of a capture, also of one whose run died."""
    parts = sorted(path.parent.glob(f"{path.name}.*"), key=lambda part: int(part.suffix[1:]))
    with path.open("ab") as whole:
        if parts and (dropped := int(parts[0].suffix[1:]) - 1):
            whole.write(f"\n[... {dropped * (MAX_STREAM_BYTES // 4):,} bytes left out, past the limit ...]\n".encode())
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, whole)
            part.unlink()
    return blobs.put_file(path)


@contextmanager
def scratch_capture(masker: Masker) -> Iterator[Capture]:
    from tempfile import TemporaryDirectory  # `claim` loads this module, and captures nothing

    with (
        TemporaryDirectory(prefix="charter-") as folder,
        closing(Capture(Path(folder, "out"), masker)) as capture,
    ):
        yield capture
