"""Which files of a diff the board shows, in what order, and under what names."""

import json

from charter.web import packet_page
from tests.doors.stage import Attempt, part


def files_of(site, packet, **params):
    body = site.get("packet", id=packet, tab="diff", **params)["attempt"]["body"]
    return {file["path"]: file for file in body["files"]}


def test_a_renamed_file_has_both_of_its_names(repo, site):
    packet = repo.add()
    diff = 'diff --git a/old "b/gr\\303\\274n"\nrename from old\nrename to "gr\\303\\274n"\n'
    Attempt(repo.ledger, packet).exit(diff=diff)
    assert files_of(site, packet)["grün"]["renamed_from"] == "old"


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
