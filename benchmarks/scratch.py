"""The folder that outlives a run. It holds what is slow to build, and the results of a run that was cut short."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

SCRATCH = Path(os.environ.get("BENCH_SCRATCH") or user_cache_path("charter-bench")).resolve()


def kept(name: str, build: Callable[[Path], object]) -> Path:
    """A folder that is built once. A build that was cut short starts again."""
    path, partial = SCRATCH / name, SCRATCH / f"{name}.partial"
    if not path.exists():
        shutil.rmtree(partial, ignore_errors=True)
        build(partial)
        partial.rename(path)
    return path
