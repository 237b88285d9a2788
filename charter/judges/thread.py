"""What a revision may change without a person's leave."""

import re

from msgspec import Struct
from msgspec.structs import replace

from charter.judges.values import TestChange


class ThreadTests(Struct):
    """The tests that a thread added, and the git object of each test file that it alone wrote."""

    tests: list[TestChange] = []
    files: dict[str, str] = {}

    def has(self, change: TestChange) -> bool:
        """Whether the test that this changes is one of them."""
        before = (change.old_path or change.path, change.old_name or change.name, change.scope, change.doctest)
        return any((each.path, each.name, each.scope, each.doctest) == before for each in self.tests)

    def marked(self, changes: list[TestChange]) -> list[TestChange]:
        return [replace(each, allowed=True, of_thread=True) if self.has(each) else each for each in changes]


def pattern_for(path: str) -> str:
    """As in .gitignore, and for that file alone."""
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)
