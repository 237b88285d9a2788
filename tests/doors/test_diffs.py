import pytest

from charter import diffs
from charter.diffs import Hunk, files_in, hunks_in, stored_files

HEADER = b"diff --git a/f b/f\n--- a/f\n+++ b/f\n"


def test_every_kind_of_change_that_git_writes(repo, tmp_path):
    moved = "one\ntwo\nthree\n"
    repo.commit({"gone.txt": "-- a\n", "old é": moved, "edit b/it.sql": "-- note\nx\n", "link": "text\n", "run": "r\n"})
    for name in ("gone.txt", "old é", "link"):
        (repo.path / name).unlink()
    (repo.path / "link").symlink_to("run")
    (repo.path / "run").chmod(0o755)
    repo.commit({"new\tname": moved, "edit b/it.sql": "++ b\ndiff --git a/x b/x\nx", "a/é.png": b"\0", "empty": ""})
    blob = tmp_path / "blob"
    blob.write_text(repo.git("diff-tree", "-p", "-M", "HEAD^", "HEAD"))

    files = stored_files(blob)

    assert [(each.path, each.change, each.old_path, each.is_binary, each.added, each.removed) for each in files] == [
        ("a/é.png", "added", None, True, 0, 0),
        ("edit b/it.sql", "modified", None, False, 3, 2),
        ("empty", "added", None, False, 0, 0),
        ("gone.txt", "deleted", None, False, 0, 1),
        ("link", "modified", None, False, 1, 1),
        ("new\tname", "renamed", "old é", False, 0, 0),
        ("run", "modified", None, False, 0, 0),
    ]
    assert b"".join(blob.read_bytes()[each.start : each.end] for each in files) == blob.read_bytes()


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (b"+a\r+b\r\n+c\xe2\x80\xa8+d\n", [b"+a\r+b\r", b"+c\xe2\x80\xa8+d"]),
        (b"+a\n[9 bytes are left out]\n+b\n\\ No newline at end of file\n", [b"+a", b"+b"]),
        (b"+[masked]\n", [b"+[masked]"]),
    ],
)
def test_a_hunk_need_not_be_as_long_as_it_says(body, lines):
    diff = HEADER + b"@@ -0,0 +4,9 @@ def f():\n" + body

    assert list(hunks_in(diff)) == [Hunk(4, lines)]
    assert files_in(diff)[0].added == len(lines)


def test_a_diff_can_be_cut_anywhere():
    diff = b'diff --git "a/\\377\\"" "b/\\377\\""\nnew file mode 100644\n@@ -0,0 +1 @@\n+a\n'

    assert files_in(diff)[0].name == b'\xff"'
    assert all(len(files_in(diff[:end] + b"\n[cut]\n" + HEADER)) == 2 for end in range(11, len(diff)))


def test_lines_are_counted_across_pieces(monkeypatch):
    monkeypatch.setattr(diffs, "_COUNTED_AT_ONCE", 4)
    [file] = files_in(HEADER + b"@@ -1,9 +1,9 @@\n" + b"+a\n-bcd\n+\n+\n+\n" * 9)

    assert (file.added, file.removed) == (36, 9)
