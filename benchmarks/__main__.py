"""Run the named benchmarks, or all, and write their tables into docs/figures.md. A run that stopped is resumed."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path

from benchmarks import suite
from benchmarks.figures import ENVIRONMENT
from benchmarks.scratch import SCRATCH

PAGE = Path(__file__).parents[1] / "docs" / "figures.md"
NAMES = (
    "commands",
    "peers",
    "appends",
    "runs",
    "audit",
    "release",
    "sql",
    "specs",
    "imports",
    "board",
    "doors",
    "team",
    "train",
    "check",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {' '.join(NAMES)}")
signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background, children would ignore Ctrl-C
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for name in ("XDG_STATE_HOME", "XDG_DATA_HOME"):
    os.environ[name] = ENVIRONMENT[name] = str(SCRATCH / "work" / "state")
chosen = {name: import_module(f"benchmarks.{name}").PARTS for name in sys.argv[1:] or NAMES}
if failed := suite.run(chosen, SCRATCH, PAGE):
    sys.exit(f"These parts failed, and the same command tries only them again: {' '.join(failed)}")
