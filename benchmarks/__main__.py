"""Run the named benchmarks, or all. BENCH_SCRATCH names a folder in which the large ledger is kept between runs."""

import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import print_rows

NAMES = (
    "commands",
    "peers",
    "appends",
    "runs",
    "train",
    "audit",
    "release",
    "sql",
    "specs",
    "imports",
    "board",
    "team",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {' '.join(NAMES)}")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
with TemporaryDirectory(prefix="charter-bench-") as temporary:
    os.environ["XDG_STATE_HOME"] = f"{temporary}/state"
    scratch = Path(os.environ.get("BENCH_SCRATCH") or temporary).resolve()
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        print_rows(import_module(f"benchmarks.{name}").measure(scratch))
        sys.stdout.flush()
