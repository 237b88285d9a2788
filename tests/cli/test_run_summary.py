"""What `agent --exec` prints when its run ends."""

from msgspec.structs import replace

import charter
from charter.cli.running import SUMMARY_ROWS, print_summary
from tests.doors.stage import Attempt


def test_a_packet_in_the_table_is_not_also_counted_among_the_rest(repo, capfd):
    done, failed = repo.add(test_command="true"), repo.add()
    summary = charter.run(repo.ledger, [done], agent_command="touch made")
    Attempt(repo.ledger, failed).exit().end("FAILED", "red")
    packets = [repo.packet(done)] * SUMMARY_ROWS + [repo.packet(failed)]

    print_summary(replace(summary, packets=packets, needs_person=1))

    printed = capfd.readouterr().out
    assert f"charter retry {failed}" in printed
    assert "more for you" not in printed
