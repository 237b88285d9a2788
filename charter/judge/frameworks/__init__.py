"""The result of each test that a check runs, from the test frameworks that Charter knows or from JUnit XML."""

from charter.judge.frameworks.collector import Collector
from charter.judge.frameworks.commands import command_for_files, command_without
from charter.judge.frameworks.messages import missing_names
from charter.judge.frameworks.results import (
    NewTest,
    Results,
    Status,
    TestResult,
    Unloaded,
    decode_results,
    encode_results,
)

__all__ = [
    "Collector",
    "NewTest",
    "Results",
    "Status",
    "TestResult",
    "Unloaded",
    "command_for_files",
    "command_without",
    "decode_results",
    "encode_results",
    "missing_names",
]
