"""The command line. A command parses, calls one function of the API, and renders."""

import gc
import os
import sys
from contextlib import suppress

_EVERYDAY = {"add", "queue", "work", "show", "claim", "report"}


def main() -> None:
    gc.disable()  # imports make no garbage, and collecting during them is a tenth of start-up
    from charter.cli.app import run

    status = run(sys.argv[1:])
    if _EVERYDAY.intersection(sys.argv[1:2]):  # all is closed by now, and taking Python apart is another tenth
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
