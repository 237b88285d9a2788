import charter
from tests.git.test_large_files import use_large_files
from tests.harness.scripts import block


def test_large_files_reach_other_hosts_whether_or_not_they_land(team, tmp_path):
    use_large_files(team.first)
    checks = f"grep old old.bin && grep new new.bin && test -f {tmp_path}/fixed"
    packet = team.first.add("Work", test_command=checks)
    agent = f"echo new > new.bin; {block(status='blocked')}"
    charter.run(team.first.ledger, agent_command=agent, base="main")
    other = team.join()
    other.git("lfs", "install", "--local")
    (tmp_path / "fixed").touch()
    assert charter.retry(other.ledger, packet, checks_only=True).verified
