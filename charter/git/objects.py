"""Asking about many of git's objects with one process."""

from collections.abc import Iterable

from charter.git.repository import Git


def resolved(git: Git, names: Iterable[str]) -> dict[str, str]:
    """The id of each of these objects that the repository has. A name may be a revision, such as `COMMIT^{tree}`."""
    asked = [name for name in dict.fromkeys(names) if name.isprintable()]
    answers = git.text("cat-file", "--batch-check=%(objectname)", stdin=_lines(asked)).splitlines()
    return {name: answer for name, answer in zip(asked, answers, strict=True) if " " not in answer}


def contents(git: Git, blobs: Iterable[str]) -> dict[str, bytes]:
    """The bytes of each of these blobs, which must all be there."""
    asked = list(dict.fromkeys(blobs))
    output = git.run("cat-file", "--batch=%(objectsize)", stdin=_lines(asked)).stdout
    found, offset = {}, 0
    for blob in asked:
        start = output.index(b"\n", offset) + 1
        end = start + int(output[offset:start])
        found[blob] = output[start:end]
        offset = end + 1
    return found


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
