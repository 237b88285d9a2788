"""The command line. A command parses, calls one function of the API, and renders."""

import gc
import os
import sys
from contextlib import suppress

_EVERYDAY = {"add", "queue", "work", "show", "claim", "report"}


def main() -> None:
    gc.disable()  # imports make no garbage, and collecting during them is a tenth of start-up
    if sys.argv[1:] == ["check", "--hook"] and not sys.stdin.isatty():
        return _answer_hook()
    from charter.cli.app import run

    status = run(sys.argv[1:])
    if _EVERYDAY.intersection(sys.argv[1:2]):  # all is closed by now, and taking Python apart is another tenth
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    sys.exit(status)


def _answer_hook() -> None:
    """A client waits for this after every turn, and loading the command line would take half of that time."""
    import json
    import signal

    import charter

    answer = charter.answer_hook
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the client also ends the checks
    with suppress(KeyboardInterrupt):
        print(json.dumps(answer(sys.stdin.buffer.read())))
