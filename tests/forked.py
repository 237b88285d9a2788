"""Running `charter` in a process of its own, forked from one that has loaded Python and Charter already."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# DuckDB is not among them, since it starts threads as it loads.
LOADED = [
    "pytest",
    *(f"charter.cli.{name}" for name in ("app", "audit", "authoring", "check", "details", "listing", "running")),
    *(f"charter.harness.{name}" for name in ("run", "commands.land", "commands.steering")),
    "charter.checking.checking",
    "charter.process.supervised",
]

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(LOADED)


def run_forked(argv, cwd, stdin, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text)
        process = _server.Process(target=_become_charter, args=(argv, cwd, dict(os.environ), streams))
        process.start()
        try:
            process.join(timeout)
        finally:
            if process.is_alive():
                process.kill()
        if process.exitcode is None:
            raise subprocess.TimeoutExpired(argv, timeout)
        return subprocess.CompletedProcess(argv, process.exitcode, streams[1].read_text(), streams[2].read_text())


def _become_charter(argv, cwd, environment, streams):
    from charter.cli import main

    for number, (path, mode) in enumerate(zip(streams, ("rb", "ab", "ab"), strict=True)):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    sys.argv, sys.stdin = argv, open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    main()
