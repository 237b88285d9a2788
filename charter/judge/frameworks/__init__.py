"""The result of each test that a check runs, from the test frameworks that Charter knows or from JUnit XML."""

from charter.judge.frameworks.collector import Collector
from charter.judge.frameworks.commands import command_for_files, command_without
from charter.judge.frameworks.results import Results, Status, TestResult, Unloaded

__all__ = ["Collector", "Results", "Status", "TestResult", "Unloaded", "command_for_files", "command_without"]
