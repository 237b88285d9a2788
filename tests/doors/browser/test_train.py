"""The merge train on the board."""

from playwright.sync_api import expect

from tests.harness.scripts import finish, launch


def test_the_board_shows_what_is_checked_on_top_of_what(repo, page, tmp_path):
    for name in ("First", "Second"):
        repo.add(name, test_command=f"ls wp-* && until test -e {tmp_path}/go; do sleep 0.05; done")
    process = launch(repo, "touch $CHARTER_PACKET_ID", "--jobs", "2")
    try:
        page.visit("board")
        expect(page.get_by_label("Merge train")).to_contain_text("being checked on top of wp-")
    finally:
        (tmp_path / "go").touch()
        finish(process)
    expect(page.get_by_label("Merge train")).to_have_count(0)
