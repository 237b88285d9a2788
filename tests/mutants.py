"""Break important lines on purpose, in a copy of the project, and see a test fail for each. `make mutants` runs it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

# What breaks, in which file, the text and its replacement, and the tests that must notice.
# fmt: off
MUTANTS = [
    ("the log's sync", "events/log.py", "            disk.sync(fd)\n            if new_file", "            if new_file",
     "ledger/test_faults.py"),
    ("the sync of a new segment's folder", "events/log.py", "new_file=offset == 0", "new_file=False",
     "ledger/test_faults.py"),
    ("a blob's sync", "events/disk.py", "        sync(fd)\n        rename(", "        rename(",
     "ledger/test_faults.py"),
    ("writing again after a failed sync", "events/log.py", "disk.write_all(fd, os.pread(", "print(fd, os.pread(",
     "ledger/test_faults.py"),
    ("the writers' lock", "events/disk.py", "fcntl.LOCK_EX |", "fcntl.LOCK_SH |",
     "ledger/test_many_processes.py"),
    ("whole commands", "events/segments.py", "if seq == event.txn_end:", "if True:",
     "ledger/test_damage.py"),
    ("the head as a lower bound", "events/segments.py", "if end.seq < head_seq:", "if False:",
     "ledger/test_damage.py"),
    ("the hash check", "events/chain.py", "if line[-SUFFIX_BYTES:] != ", "if False and line[-SUFFIX_BYTES:] != ",
     "audit/test_tampering.py"),
    ("the fence", "charter/rules/attempts.py", " or packet.owner.run != run:", ":",
     "harness/test_stopping.py"),
    ("the required check", "charter/judge/gates/results.py", "elif all(ran.passed for ran in required):", "elif True:",
     "judge/test_gates.py"),
    ("a failure behind the exit code", "charter/judge/gates/results.py", "yield FailedUnseen(", "FailedUnseen(",
     "harness/test_one_judge.py"),
    ("no change, no verified", "charter/rules/evidence.py", "    if not evidence.changed and", "    if False and",
     "rules/test_outcome.py"),
    ("the compare and swap", "charter/git/target.py", 'self.ref, new, old or "",', "self.ref, new,",
     "harness/test_landing.py"),
    ("the original tests", "charter/judge/gates/original_tests.py", "yield NeedsItsChanges(", "NeedsItsChanges(",
     "judge/test_gates.py"),
    ("a vanished test", "charter/judge/gates/vanished_tests.py", "yield TestsVanished(", "TestsVanished(",
     "judge/test_gates.py"),
    ("a secret", "charter/judge/gates/shortcuts.py", "yield AddsSecret(", "yield from () and AddsSecret(",
     "harness/test_defaults.py"),
    ("a second agent's objection", "charter/judge/gates/second_opinion.py", "yield Disagreement(", "Disagreement(",
     "proof/test_second_opinion.py"),
    ("the train's failed batch", "charter/rules/train.py", "batch.passed = not failed", "batch.passed = True",
     "rules/test_train.py"),
    ("held commands", "charter/rules/creation.py", "if command not in trusted)", "if False)",
     "harness/test_delegation.py"),
    ("adopting orphans", "charter/process/supervisor.py", "SUBREAPER, 1,", "SUBREAPER, 0,",
     "harness/test_stopping.py"),
]
# fmt: on


def failing_test(path, old, new, tests):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(ROOT, Path(scratch, "copy"), symlinks=True, ignore=shutil.ignore_patterns(".*"))
        source = (copy / path).read_text()
        assert source.count(old) == 1, f"{path} no longer has {old!r} once"
        (copy / path).write_text(source.replace(old, new))
        command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", f"tests/{tests}"]
        said = subprocess.run(
            command, cwd=copy, env={**os.environ, "PYTHONPATH": str(copy)}, capture_output=True
        ).stdout
    return next((line.split()[1] for line in said.decode().splitlines() if line.startswith("FAILED")), None)


if __name__ == "__main__":
    survivors = 0
    for name, *mutant in MUTANTS:
        caught_by = failing_test(*mutant)
        survivors += caught_by is None
        print(f"{name}: {caught_by or 'NOT CAUGHT'}", flush=True)
    sys.exit(1 if survivors else 0)
