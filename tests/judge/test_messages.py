"""The names that a failure's message says are missing."""

import pytest

from charter.judge.frameworks.messages import last_word


@pytest.mark.parametrize(
    "name", ["helpers", "calc.helpers", "./helpers", "../src/helpers.js", "example.com/calc/helpers", "@calc/helpers"]
)
def test_a_module_is_known_by_its_last_word(name):
    assert last_word(name) == "helpers"
