"""Tells a change's source from its tests, their data and settings, and the scripts that run them.

Nothing here touches git, the disk or a process. Start at `splitting.split`.
"""

from charter.judge.files.additions import VARIANTS, new_signatures, source_of_test, with_wrong_bodies
from charter.judge.files.links import Link, links_in
from charter.judge.files.roles import is_document, is_test_file, is_test_settings
from charter.judge.files.splitting import split
from charter.judge.files.values import Overlay, Shortcut, Split, TestChange, TestKey, Unlinked
from charter.judge.languages.syntax import Files

__all__ = [
    "VARIANTS",
    "Files",
    "Link",
    "Overlay",
    "Shortcut",
    "Split",
    "TestChange",
    "TestKey",
    "Unlinked",
    "is_document",
    "is_test_file",
    "is_test_settings",
    "links_in",
    "new_signatures",
    "source_of_test",
    "split",
    "with_wrong_bodies",
]
