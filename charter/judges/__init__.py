"""Tells a change's source from its judges: tests, their data and settings, and the scripts that run them.

Nothing here touches git, the disk or a process. Start at `splitting.split`.
"""

from charter.judges.names import is_document, is_test_file, is_test_settings
from charter.judges.splitting import split
from charter.judges.values import Files, Overlay, Split, TestChange

__all__ = ["Files", "Overlay", "Split", "TestChange", "is_document", "is_test_file", "is_test_settings", "split"]
