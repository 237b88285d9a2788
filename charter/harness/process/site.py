"""Where a process runs, and as what."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

Role = Literal["agent", "check", "setup", "publish"]


class Site(Struct, kw_only=True, frozen=True):
    role: Role
    folder: Path  # the files that it works on
    scratch: Path  # a folder of its own, for caches and reports
    variables: Mapping[str, str]
    borrows_from: Path | None = None  # the folder whose ignored files are lent to a check, some of them by link
    inbox: Path | None = None  # an agent's, with the request that it is for
    request: str = ""
