"""A disk under the real log that knows what has been synced, fails on cue, and can lose power."""

import errno
import os
import stat
from pathlib import Path

from charter.events import disk


class PowerCut(BaseException):
    pass


class FakeDisk:
    """Calls go through to real files. `durable` and `names` are what a power cut is sure to leave.

    `fault` strikes at call number `at`: "crash" (then nothing more is written), "error" (once) or "full" (for good).
    """

    def __init__(self, root, monkeypatch, rng, fault=None, at=None):
        self.root, self.rng, self.fault, self.at = root, rng, fault, at
        self.calls = 0
        self.durable = {path: path.read_bytes() for path in self.files()}
        self.names = {*self.durable, *(path for path in root.rglob("*") if path.is_dir())}
        self.paths = {}
        self.lost = {}  # what a failed sync dropped: Linux then calls those pages clean, and never writes them
        for name in ("write", "sync", "truncate", "rename", "open_for_writing"):
            monkeypatch.setattr(disk, name, getattr(self, name))

    def files(self):
        return [path for path in sorted(self.root.rglob("*")) if path.is_file() and "cache" not in path.parts]

    def strikes(self):
        self.calls += 1
        return self.at is not None and (self.calls == self.at or (self.calls > self.at and self.fault != "error"))

    def fail(self):
        if self.fault == "crash":
            raise PowerCut
        code = errno.ENOSPC if self.fault == "full" else errno.EIO
        raise OSError(code, os.strerror(code))

    def open_for_writing(self, path):
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self.paths[fd] = Path(path)
        return fd

    def write(self, fd, data, offset):
        if self.strikes():
            if self.calls == self.at:
                os.pwrite(fd, data[: self.rng.randrange(len(data) + 1)], offset)
            self.fail()
        short = self.rng.random() < 0.2
        written = os.pwrite(fd, data[: self.rng.randint(1, len(data))] if short else data, offset)
        self.lost.get(self.paths[fd], set()).difference_update(range(offset, offset + written))
        return written

    def sync(self, fd):
        is_folder, strikes = stat.S_ISDIR(os.fstat(fd).st_mode), self.strikes()
        if strikes and not is_folder:
            path = self.paths[fd]
            self.lost.setdefault(path, set()).update(range(len(self.durable.get(path, b"")), path.stat().st_size))
        if strikes:
            self.fail()
        if is_folder:
            folder = next(p for p in (self.root, *self.root.rglob("*")) if os.path.samestat(p.stat(), os.fstat(fd)))
            self.names |= set(folder.iterdir())
        else:
            lost = self.lost.get(self.paths[fd], ())
            content = self.paths[fd].read_bytes()
            self.durable[self.paths[fd]] = bytes(0 if n in lost else byte for n, byte in enumerate(content))

    def truncate(self, fd, size):
        if self.strikes():
            self.fail()
        os.ftruncate(fd, size)

    def rename(self, source, target):
        if self.strikes():
            self.fail()
        os.replace(source, target)
        self.durable[Path(target)] = self.durable.pop(Path(source), b"")

    def lose_power(self, unsynced):
        """`unsynced` data is "dropped", "zeroed", "torn" at a random byte, or "kept"."""
        for path in self.files():
            now, safe = path.read_bytes(), self.durable.get(path, b"")
            if unsynced == "kept":
                continue
            if (
                unsynced == "dropped"
                and not {path, *path.parents[: len(path.parts) - len(self.root.parts) - 1]} <= self.names
            ):
                path.unlink()
            elif unsynced == "dropped" or not now.startswith(safe[:1]):
                path.write_bytes(safe)
            else:
                extra = now[len(safe) :]
                path.write_bytes(
                    safe + (bytes(len(extra)) if unsynced == "zeroed" else extra[: self.rng.randint(0, len(extra))])
                )
