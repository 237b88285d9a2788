"""Which files of a diff the board shows, in what order, and under what names."""

import json

import charter
from charter.web import packet_page
from tests.doors.stage import Attempt, part


def files_of(site, packet, **params):
    body = site.get("packet", id=packet, tab="diff", **params)["attempt"]["body"]
    return {file["path"]: file for file in body["files"]}


def test_files_are_named_and_counted_as_git_wrote_them(repo, site):
    repo.commit({"old name.txt": "one\ntwo\nthree\n", "gone.txt": "-- a/x\n", "run.sh": "true\n"})
    packet = repo.add()
    edits = """
        mv 'old name.txt' 'new "name".txt'; rm gone.txt; chmod +x run.sh
        printf '\\0' > größe.bin; mkdir 'a b'; printf '++ b/forged\\ndiff --git a/y b/y\\n' > 'a b/c d.txt'
    """
    charter.run(repo.ledger, agent_command=edits)
    files = files_of(site, packet)
    assert {path: (file["added"], file["removed"]) for path, file in files.items()} == {
        "a b/c d.txt": (2, 0),
        "gone.txt": (0, 1),
        "größe.bin": (0, 0),
        'new "name".txt': (0, 0),
        "run.sh": (0, 0),
    }
    assert files['new "name".txt']["renamed_from"] == "old name.txt"


def test_held_files_come_first_then_protected_ones_and_a_new_test_is_neither(repo, site):
    new_test = part("tests/test_new.py").replace("\n", "\nnew file mode 100644\n", 1)
    diff = part("app.py") + part("charter.toml") + new_test + part("tests/test_old.py") + part("z.py")
    packet = repo.add()
    Attempt(repo.ledger, packet).exit(diff=diff).end("BLOCKED", "held", cause="protected", held_files=("z.py",))
    assert [(path, file["attention"]) for path, file in files_of(site, packet).items()] == [
        ("z.py", "held"),
        ("charter.toml", "protected"),
        ("tests/test_old.py", "protected"),
        ("app.py", None),
        ("tests/test_new.py", None),
    ]


def test_a_huge_file_takes_no_room_from_a_small_one_and_gets_more_when_it_is_chosen(repo, site):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit(diff=part("big.js", lines=40_000) + part("small.py"))
    files = files_of(site, packet)
    assert files["big.js"]["cut"]
    assert files["big.js"]["added"] == 40_000
    assert not files["small.py"]["cut"]
    assert not files_of(site, packet, file="big.js")["big.js"]["cut"]


def test_very_many_files_give_a_bounded_reply_that_starts_with_the_held_one(repo, site):
    diff = "".join(part(f"gen/{number}.js", lines=100) for number in range(3000)) + part("z.py")
    packet = repo.add()
    Attempt(repo.ledger, packet).exit(diff=diff).end("BLOCKED", "held", cause="protected", held_files=("z.py",))
    body = site.get("packet", id=packet, tab="diff")["attempt"]["body"]
    assert body["text"].startswith(part("z.py"))
    assert body["unlisted"] == 3001 - packet_page.MAX_FILES
    assert len(json.dumps(body)) < 2 * packet_page.GROUP_BYTES
