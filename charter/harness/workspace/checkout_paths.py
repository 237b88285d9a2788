"""A check that spells out the checkout's path would test those files, wherever it runs."""

import os
import re
from pathlib import Path, PurePosixPath

from charter.git.repository import Git
from charter.runners.shell import substitute


def aimed_at(tree: Path, command: str, checkout: Git) -> str:
    """`command` with the checkout's path replaced by `tree`, but for what only the checkout has, such as `.venv`."""
    root = checkout.work_tree
    if root is None or tree == root or str(root) not in command:
        return command

    def aim(found: re.Match[str]) -> str:
        below = found[1] or ""
        return found[0] if _only_in_checkout(below.lstrip("/"), tree, root, checkout) else "\0" + below

    marked = re.sub(rf"(?<![\w/.]){re.escape(str(root))}(/[\w./@+-]*)?(?![\w.-])", aim, command)
    return substitute(marked, "\0", str(tree), "CHARTER_TREE")


def _only_in_checkout(path: str, tree: Path, root: Path, checkout: Git) -> bool:
    """Whether the path leads into something that `tree` lacks and git does not track. A deleted file is tracked."""
    parts = PurePosixPath(path).parts
    if parts[:1] in ((".git",), ("..",)):
        return True
    steps = (Path(*parts[:length]) for length in range(1, len(parts) + 1))
    lacking = next((step for step in steps if not os.path.lexists(tree / step)), None)
    if lacking is None or not os.path.lexists(root / lacking):
        return False
    return not checkout.paths("--literal-pathspecs", "ls-files", "-z", "--", lacking)
