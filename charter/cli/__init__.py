"""The command line. A command parses, calls one function of the API, and renders."""

import gc
import sys


def main() -> None:
    gc.disable()  # imports make no garbage, and collecting during them is a tenth of start-up
    from charter.cli.app import run

    sys.exit(run(sys.argv[1:]))
