"""A tree is listed by its differences from an earlier one, and must come out as git lists it."""

from charter.git.contents import MAX_READ_BYTES, TreeFiles, list_tree
from charter.git.repository import Git


def test_a_listing_follows_every_kind_of_change(repo):
    git = Git(repo.path / ".git", repo.path)
    blob, large = (git.text("hash-object", "-w", "--stdin", stdin=data) for data in (b"a", b"a" * (MAX_READ_BYTES + 1)))
    trees = [
        {"a": ("100644", blob), "b/c": ("100644", blob), "link": ("120000", blob), "sub": ("160000", "1" * 40)},
        {"a/d": ("100755", blob), "b": ("120000", blob), "link": ("100644", large), "sub": ("100644", blob)},
        {"b": ("160000", "2" * 40), "link": ("100644", large)},
    ]
    for entries in trees:
        tree = git.overlay(git.text("mktree"), [(path, " ".join(entry)) for path, entry in entries.items()])
        listing = list_tree(git, tree)
        assert listing.files == {path: entry for path, entry in entries.items() if entry[0] != "160000"}
        assert listing.links == {path for path, (mode, _) in entries.items() if mode == "120000"}
        assert listing.submodules == {path: name for path, (mode, name) in entries.items() if mode == "160000"}
    assert TreeFiles(git, tree).read("link") == b"\0" + large.encode()
