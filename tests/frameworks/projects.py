"""Small real projects, and a way to run a check in one."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from charter.judge.frameworks.collector import Collector
from tests.support import missing

CLIENTS = Path(__file__).parents[2] / ".clients" / "bin"
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(CLIENTS), os.environ["PATH"]])
GO_CACHE = CLIENTS.parent / "go-cache"  # kept, as a cold one builds the standard library again


class Project:
    def __init__(self, home, files, needs="python", variables=None):
        self.variables = {"PATH": PATH, "GOCACHE": str(GO_CACHE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.variables |= variables or {}
        if not shutil.which(needs, path=self.variables["PATH"]):
            missing(f"{needs} is not installed: run .ci/frameworks")
        self.home = home
        self.tree = Path(tempfile.mkdtemp(prefix="a tree ", dir=home))
        self.write(files)

    def write(self, files):
        for name, text in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_text(text)

    def run(self, command, variables=None, **options):
        """The check's results. Its exit code and output are left in `status` and `output`."""
        folder = Path(tempfile.mkdtemp(prefix='it\'s "$odd" ', dir=self.home))
        collector = Collector(command, self.tree, self.tree, folder, **options)
        env = os.environ | self.variables | (variables or {})
        output = self.home / "output"
        with output.open("wb") as file:
            self.status = subprocess.call(
                collector.command,
                shell=True,
                cwd=self.tree,
                env=env | collector.environment(env),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                timeout=180,
            )
        self.output = output.read_text()
        return collector.results(output)


def statuses(results):
    return {test.id: test.status for test in results.tests}
