"""Blobs as text for people and prompts. Nothing here asks why a blob is gone; `verify` does."""

import os
from contextlib import suppress

from charter.events.blobs import Blobs
from charter.events.errors import Unreachable


def blob_text(blobs: Blobs, name: str) -> str:
    try:
        path = blobs.find(name)
    except Unreachable:
        return f"[blob {name[:12]} is on the server, which cannot be reached]"
    return path.read_bytes().decode(errors="replace") if path else f"[blob {name[:12]} is redacted or missing]"


def blob_excerpt(blobs: Blobs, name: str, limit_bytes: int) -> str:
    """The whole text, or its start and its end if it is long. Failures are mostly at the end."""
    path = None
    with suppress(Unreachable):
        path = blobs.find(name)
    if path is None or (size := path.stat().st_size) <= limit_bytes:
        return blob_text(blobs, name)
    with path.open("rb") as file:
        start = file.read(limit_bytes // 4)
        file.seek(len(start) - limit_bytes, os.SEEK_END)
        gap = f"\n[... {size - limit_bytes:,} bytes left out; `charter show {name[:12]}` prints all ...]\n".encode()
        return (start + gap + file.read()).decode(errors="replace")
