"""Reading and writing many of git's notes at once."""

from collections.abc import Iterable, Mapping

from charter.git.objects import contents
from charter.git.repository import Git


def read_notes(git: Git, ref: str, commits: Iterable[str]) -> dict[str, bytes]:
    """The note of each of these commits that has one."""
    listed = (line.split() for line in git.text("notes", f"--ref={ref}", "list").splitlines())
    blob_of = {commit: blob for blob, commit in listed}
    wanted = {commit: blob_of[commit] for commit in commits if commit in blob_of}
    texts = contents(git, wanted.values())
    return {commit: texts[blob] for commit, blob in wanted.items()}


def write_notes(git: Git, ref: str, parent: str | None, notes: Mapping[str, bytes], message: str) -> None:
    """One commit on `parent`. git refuses it if the ref has moved on from there."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%b\n" % (len(content), content)

    stream = [f"commit {ref}\ncommitter Charter <charter@localhost> now\n".encode(), data(message.encode())]
    if parent:
        stream.append(f"from {parent}\n".encode())
    stream += [f"N inline {commit}\n".encode() + data(note) for commit, note in notes.items()]
    git.run("fast-import", "--quiet", "--done", "--date-format=now", stdin=b"".join([*stream, b"done\n"]))
