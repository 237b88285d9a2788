"""As much of a diff as a page can hold, with the files that a person must read first."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from charter.web.cards import Answer

if TYPE_CHECKING:
    from charter.presentation.result_types import ChangedFile

MAX_FILES = 500
GROUP_BYTES = 256 << 10  # for the held files, for the protected ones, and for the rest
CHOSEN_FILE_BYTES = 1 << 20


def diff_body(blob: Path, files: "list[ChangedFile]", chosen: str | None) -> Answer:
    """`text` has the start of each file's part, and `lines` says how much of it is whose. `chosen` gets more room."""
    listed = files[:MAX_FILES]
    room = _shares(listed)
    texts, entries = [], []
    with blob.open("rb") as diff:
        for file in listed:
            part = file.part
            limit = CHOSEN_FILE_BYTES if part.path == chosen else room[part.start]
            data = _whole_lines(diff, part.start, min(limit, part.end - part.start))
            texts.append(data.decode(errors="replace"))
            entries.append(
                {
                    "path": part.path,
                    "renamed_from": part.renamed_from,
                    "attention": file.attention,
                    "added": part.added,
                    "removed": part.removed,
                    "lines": data.count(b"\n"),
                    "cut": len(data) < part.end - part.start,
                }
            )
    unlisted = len(files) - len(listed)
    cut = unlisted > 0 or any(entry["cut"] for entry in entries)
    return {"text": "".join(texts), "files": entries, "unlisted": unlisted, "cut": cut}


def _shares(files: "list[ChangedFile]") -> dict[int, int]:
    """The bytes for each file, by its start. Small files are whole, and large ones share what those leave."""
    shares = {}
    for attention in ("held", "protected", None):
        parts = sorted((file.part for file in files if file.attention == attention), key=lambda p: p.end - p.start)
        left = GROUP_BYTES
        for index, part in enumerate(parts):
            shares[part.start] = min(part.end - part.start, left // (len(parts) - index))
            left -= shares[part.start]
    return shares


def _whole_lines(diff: BinaryIO, start: int, limit: int) -> bytes:
    diff.seek(start)
    data = diff.read(limit)
    return data[: data.rfind(b"\n") + 1]
