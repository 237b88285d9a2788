"""Running the real `cargo` or `go` from its wrapper."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn


def become(command: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)


def run(command: list[str], show: Callable[[str], str], *, merged: bool) -> int:
    """Pass each line of output to `show`, and print what that returns on the stream that the line came from.

    `merged` makes stderr a part of stdout, which is the only way to keep the two in order.
    """
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT if merged else subprocess.PIPE)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))

    def copy(source: IO[bytes], target: IO[bytes]) -> None:
        for line in source:
            shown = show(line.decode("utf-8", "surrogateescape"))
            with suppress(OSError):
                target.write(shown.encode("utf-8", "surrogateescape"))
                target.flush()

    streams = [(child.stdout, sys.stdout.buffer), (child.stderr, sys.stderr.buffer)]
    threads = [threading.Thread(target=copy, args=pair, daemon=True) for pair in streams if pair[0]]
    for thread in threads:
        thread.start()
    status = child.wait()
    for thread in threads:
        thread.join(5)  # a server that a test left behind may hold the pipe open
    return status


def exit_as(status: int) -> NoReturn:
    """End as the real program did, even if a signal ended it."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
