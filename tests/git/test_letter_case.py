import pytest

from charter.git.snapshots import respelled
from tests.harness.scripts import landed, run


@pytest.mark.parametrize(
    ("tracked", "on_disk", "renames"),
    [
        (["a.py"], ["A.py"], {"a.py": "A.py"}),
        (["docs/a", "docs/b"], ["Docs/a", "Docs/B"], {"docs/a": "Docs/a", "docs/b": "Docs/B"}),
        (["a.py", "gone"], ["a.py"], {}),
        (["a.py", "A.py"], ["a.py"], {}),
        (["docs/a", "Docs/b"], ["docs/a", "docs/b"], {}),
    ],
)
def test_renames_are_told_from_names_that_collide(tmp_path, tracked, on_disk, renames):
    for path in on_disk:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()
    assert respelled(tmp_path, tracked) == renames


def test_a_rename_of_letter_case_alone_lands(repo):
    repo.commit({"docs/guide": "1"})
    repo.git("config", "core.ignoreCase", "true")
    packet = repo.add(test_command="test -f Readme.md && test -f Docs/guide")
    run(repo, "mv README.md Readme.md; mv docs Docs", worktree=True)
    assert repo.packet(packet).verified
    assert set(landed(repo)) - {"charter.toml", ".gitignore"} == {"Readme.md", "Docs/guide"}
