"""Renames that change only letter case. Under core.ignoreCase, git does not see them."""

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePosixPath


def respelled(folder: Path, tracked: Collection[str]) -> dict[str, str]:
    """Each tracked path that the disk spells in another way, with that spelling.

    Where two tracked names differ only in case, the disk can show just one of them, and that is no rename.
    """
    known = {*tracked, *(str(above) for path in tracked for above in PurePosixPath(path).parents)}

    @cache
    def names_in(path: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(folder / path))
        except OSError:
            return frozenset()

    @cache
    def on_disk(path: str) -> str:
        above, _, name = path.rpartition("/")
        prefix = f"{on_disk(above)}/" if above else ""
        if name in names_in(prefix):
            return prefix + name
        alike = (prefix + each for each in names_in(prefix) if each.lower() == name.lower())
        return next((each for each in alike if each not in known), prefix + name)

    return {path: on_disk(path) for path in tracked if on_disk(path) != path}
