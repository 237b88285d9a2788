"""The results of a check's tests in the ledger, and a cache of which check has run on which tree."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from charter.events import disk
from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.judge.frameworks import Results
from charter.ledger.core import Ledger
from charter.proof.matching import flaky

MAX_KNOWN_RUNS = 1000
MAX_NAMED_TESTS = 20  # in an event. The blob has all.


class Tested(NamedTuple):
    """One run of a check. `results` is None if it reported no tests."""

    run: CheckRun
    results: Results | None


def with_results(ledger: Ledger, run: CheckRun, results: Results, earlier: Results | None = None) -> CheckRun:
    """`earlier` is another run on the same tree."""
    failed = [test.id for test in results.tests if test.status == "failed"]
    return replace(
        run,
        tests_blob=_store(ledger, results),
        test_count=len(results.tests),
        failed_tests=tuple(name[:500] for name in failed[:MAX_NAMED_TESTS]),
        flaky_tests=tuple(name[:500] for name in flaky(earlier, results)[:MAX_NAMED_TESTS]),
    )


def _store(ledger: Ledger, results: Results) -> str:
    """Each text is masked by itself, so that the blob stays JSON."""
    mask = ledger.masker.mask_text
    if ledger.masker.may_change(msgspec.json.encode(results)):
        tests = [
            replace(
                test,
                id=mask(test.id),
                file=test.file and mask(test.file),
                name=mask(test.name),
                bare_name=mask(test.bare_name),
                message=mask(test.message),
                selector=mask(test.selector),
            )
            for test in results.tests
        ]
        unloaded = [replace(each, path=mask(each.path), message=mask(each.message)) for each in results.unloaded]
        results = replace(results, tests=tuple(tests), unloaded=tuple(unloaded))
    return ledger.log.blobs.put(msgspec.json.encode(results))


def read_results(ledger: Ledger, run: CheckRun) -> Results | None:
    path = ledger.log.blobs.find(run.tests_blob) if run.tests_blob else None
    return msgspec.json.decode(path.read_bytes(), type=Results) if path else None


class KnownRun:
    """The last whole run of one check on one tree. It points into the log, and losing it only costs another run."""

    def __init__(self, ledger: Ledger, tree: str, check: Check) -> None:
        config = ledger.config
        parts = (tree, check.command, check.cwd, check.report, config.worktree.setup, config.sandbox.mode)
        self._ledger = ledger
        self._path = ledger.location.directory / "cache" / "checks" / sha256(ascii(parts).encode()).hexdigest()

    @contextmanager
    def held(self, guard: Callable[[], None]) -> Iterator[None]:
        """While one job runs it, another that needs the answer waits."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with disk.Lock(self._path, wait=False) as taken:
                if taken:
                    yield
                    return
            guard()
            time.sleep(0.02)

    def get(self) -> Tested | None:
        with suppress(OSError, msgspec.DecodeError):
            run = msgspec.json.decode(self._path.read_bytes(), type=CheckRun)
            results = read_results(self._ledger, run)
            return Tested(run, results) if results or not run.tests_blob else None
        return None

    def put(self, tested: Tested) -> None:
        """Results that masking changed could not be compared with a later run's."""
        if tested.results and sha256(msgspec.json.encode(tested.results)).hexdigest() != tested.run.tests_blob:
            return
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(msgspec.json.encode(tested.run))
            if len(entries := list(os.scandir(self._path.parent))) > MAX_KNOWN_RUNS:
                for entry in sorted(entries, key=lambda each: each.stat().st_mtime)[: MAX_KNOWN_RUNS // 2]:
                    os.unlink(entry)
