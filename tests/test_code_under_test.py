"""The tests import the wheel when .ci/test-wheel runs them, and otherwise the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import charter

EXPECTED = Path(os.environ.get("WHEEL_FOLDER") or Path(__file__).parents[1]) / "charter/__init__.py"


def test_this_process_imports_the_code_under_test():
    assert EXPECTED.samefile(charter.__file__)


def test_a_subprocess_imports_the_code_under_test():
    found = subprocess.check_output([sys.executable, "-c", "import charter; print(charter.__file__)"], text=True)
    assert EXPECTED.samefile(found.strip())
