import charter
from tests.harness.scripts import run


def test_the_packet_for_a_changed_spec_builds_on_what_landed_for_it(repo):
    repo.commit({"spec/limits.md": "# Limits\n\nAt most ten.\n"})
    charter.spec_plan(repo.ledger)
    run(repo, "echo 10 > limit", worktree=True)
    repo.commit({"spec/limits.md": "# Limits\n\nAt most twenty.\n"})
    charter.spec_plan(repo.ledger)
    assert run(repo, "sed -i s/10/20/ limit").ok
    assert repo.git("show", "charter/landed:limit") == "20"
