"""Every call that changes the ledger's files. The fault simulation replaces the first five."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

StrPath = str | Path


def write(fd: int, data: bytes | memoryview, offset: int) -> int:
    return os.pwrite(fd, data, offset)


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)  # fsync stops at the drive's cache there
    else:
        os.fsync(fd)


def truncate(fd: int, size: int) -> None:
    os.ftruncate(fd, size)


def rename(source: StrPath, target: StrPath) -> None:
    os.replace(source, target)


def open_for_writing(path: StrPath) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def write_all(fd: int, data: bytes, offset: int) -> None:
    done = write(fd, data, offset)
    while done < len(data):
        done += write(fd, memoryview(data)[done:], offset + done)


def sync_directory(path: StrPath) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        sync(fd)
    finally:
        os.close(fd)


def make_directory(path: Path) -> None:
    """Create a folder, and any above it, so that it survives a power cut."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        sync_directory(path.parent)


def write_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Create or replace a file, whole and synced, or not at all."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    fd = open_for_writing(partial)
    try:
        offset = 0
        for chunk in chunks:
            write_all(fd, chunk, offset)
            offset += len(chunk)
        sync(fd)
        rename(partial, path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    finally:
        os.close(fd)
    sync_directory(path.parent)


class Lock:
    """An exclusive lock, which the kernel frees if the process dies. Entering it says whether it was taken."""

    def __init__(self, path: StrPath, *, wait: bool = True, check: Callable[[], object] | None = None) -> None:
        """`check` runs once the lock is held, and may refuse it by raising."""
        self._path, self._wait, self._check = path, wait, check

    def __enter__(self) -> bool:
        self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | (0 if self._wait else fcntl.LOCK_NB))
            if self._check:
                self._check()
        except BlockingIOError:
            return False
        except BaseException:
            os.close(self._fd)
            raise
        return True

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)


def is_locked(path: StrPath) -> bool:
    """Whether a living process holds `Lock(path)`. This needs no write access."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
