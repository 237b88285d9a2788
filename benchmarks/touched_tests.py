"""The check of `second_opinions`: `python touched_tests.py CACHE FILE::TEST...` runs those of the tests that exist.

It runs on the project's own Python. Checks write no bytecode, and compiling sympy costs more than these tests do. So
compiled code is kept in CACHE under a digest of its path and its source, where it cannot go stale.
"""

from __future__ import annotations

import marshal
import os
import sys
from hashlib import sha256
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import pytest


def keep_compiled_code(cache: Path) -> None:
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader: SourceFileLoader, data: bytes, path: str) -> Any:
        kept = cache / sha256(os.fsencode(path) + b"\0" + data).hexdigest()
        if not kept.exists():
            draft = kept.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(compile_source(loader, data, path)))
            draft.replace(kept)
        return marshal.loads(kept.read_bytes())

    cache.mkdir(exist_ok=True)
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]


class Only:
    """pytest gives up if its command names a test that is missing, as a new one is on the base."""

    def __init__(self, tests: list[str]) -> None:
        self._tests = tests

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if "::".join(item.nodeid.partition("[")[0].split("::")[:2]) in self._tests]


def main() -> int:
    cache, *tests = sys.argv[1:]
    keep_compiled_code(Path(cache))
    sys.path[0] = os.getcwd()
    files = sorted(filter(os.path.exists, {test.partition("::")[0] for test in tests}))
    options = ["-q", "--assert=plain", "--tb=short", "-p", "no:cacheprovider", "-p", "no:warnings", "--rootdir=."]
    return pytest.main([*options, *files], plugins=[Only(tests)])


if __name__ == "__main__":
    sys.exit(main())
