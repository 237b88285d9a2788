from msgspec.structs import astuple

from charter.analysis.diff_files import files_in


def test_every_kind_of_change_that_git_writes(repo):
    moved = "one\ntwo\nthree\n"
    repo.commit({"gone.txt": "-- a\n", "old é": moved, "edit b/it.sql": "-- note\nx\n", "link": "text\n", "run": "r\n"})
    for name in ("gone.txt", "old é", "link"):
        (repo.path / name).unlink()
    (repo.path / "link").symlink_to("run")
    (repo.path / "run").chmod(0o755)
    repo.commit({"new\tname": moved, "edit b/it.sql": "++ b\ndiff --git a/x b/x\nx", "a/é.png": b"\0", "empty": ""})
    diff = repo.git("diff-tree", "-p", "-M", "HEAD^", "HEAD").encode()
    assert list(map(astuple, files_in(diff.splitlines(keepends=True)))) == [
        ("a/é.png", "added", None, None, None),
        ("edit b/it.sql", "modified", None, 3, 2),
        ("empty", "added", None, 0, 0),
        ("gone.txt", "deleted", None, 0, 1),
        ("link", "modified", None, 1, 1),
        ("new\tname", "renamed", "old é", 0, 0),
        ("run", "modified", None, 0, 0),
    ]
