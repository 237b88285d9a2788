"""Which of Charter's git refs hold a secret. git compresses its objects, so no search of its files would find it."""

import mmap
from collections.abc import Collection, Iterator
from tempfile import TemporaryFile

from charter.git.kept import Refs, refs_under
from charter.git.repository import TREES_REF, Git

OWN_REFS = ("refs/charter", "refs/notes/charter", "refs/heads/charter")


def refs_holding(git: Git, forms: Collection[bytes], branches: Collection[str], start: str | None) -> list[str]:
    """Of Charter's own refs and these branches, those that reach a file, name or commit message with the secret.

    The history up to the commit `start` is not Charter's, and may be huge. Only recorded trees are searched whole.
    """
    refs = refs_under(git, *OWN_REFS, *(f"refs/heads/{branch}" for branch in branches))
    trees = {name: refs.pop(name) for name in list(refs) if name.startswith(TREES_REF)}
    earlier = [f"^{start}"] if start and git.resolve(start) else []
    return sorted([*_among(git, trees, [], forms), *_among(git, refs, earlier, forms)])


def _among(git: Git, refs: Refs, left_out: list[str], forms: Collection[bytes]) -> list[str]:
    def reached(*tips: str) -> list[str]:
        names = "".join(f"{each}\n" for each in (*tips, *left_out)).encode()
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        return git.text("rev-list", *options, stdin=names).split()

    holders = set(_holding(git, reached(*refs.values()), forms))
    return [name for name, tip in refs.items() if holders and not holders.isdisjoint(reached(tip))]


def _holding(git: Git, objects: list[str], forms: Collection[bytes]) -> Iterator[str]:
    if not objects:
        return
    with TemporaryFile() as file:
        git.run("cat-file", "--batch", "--buffer", stdin="\n".join(objects).encode(), stdout=file)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            while header := content.readline():
                name, _, size = header.split()
                start = content.tell()
                if any(content.find(form, start, start + int(size)) >= 0 for form in forms):
                    yield name.decode()
                content.seek(int(size) + 1, 1)
