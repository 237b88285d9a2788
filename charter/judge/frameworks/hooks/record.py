"""Writing one run's records, a line of JSON each. charter/judge/frameworks/records.py defines them."""

from __future__ import annotations

import os
from contextlib import suppress
from json import dumps, load
from typing import Any

FOLDER_VARIABLE = "CHARTER_TEST_FOLDER"


class Recorder:
    """While one is open, the folder is out of the environment, so a run that a test starts records nothing."""

    def __init__(self, framework: str, folder: str) -> None:
        self.framework = framework
        self._folder = folder
        self._process = os.getpid()
        with open(os.path.join(folder, "only.json"), encoding="utf-8") as file:
            self.wanted: list[dict[str, str]] = load(file).get(framework, [])
        with open(os.path.join(folder, "new.json"), encoding="utf-8") as file:
            self.tree, new = load(file)
        self.new: dict[tuple[str, str | None], int] = {(path, name): rank for path, name, rank in new}
        if not all(test["selector"] for test in self.wanted):
            self.wanted = []
        # It stays open and unbuffered, since tests may replace `open` or end the process.
        self._file = open(os.path.join(folder, "runs", os.urandom(8).hex() + ".jsonl"), "ab", 0)  # noqa: SIM115
        del os.environ[FOLDER_VARIABLE]
        self.write("start", framework=framework)

    @classmethod
    def start(cls, framework: str) -> Recorder | None:
        """None inside another run, or where the folder cannot be written."""
        try:
            return cls(framework, os.environ[FOLDER_VARIABLE])
        except (KeyError, OSError, ValueError):
            return None

    def rank(self, file: str, name: str) -> int:
        """0 for an old test. `name` is that of the test's function."""
        return self.new.get((file, name)) or self.new.get((file, None), 0)

    def write(self, type: str, **fields: Any) -> None:
        if os.getpid() == self._process:  # a test may fork
            line = dumps({"type": type, **fields}, ensure_ascii=False) + "\n"
            with suppress(OSError, ValueError):
                self._file.write(line.encode("utf-8", "replace"))

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        os.environ[FOLDER_VARIABLE] = self._folder
