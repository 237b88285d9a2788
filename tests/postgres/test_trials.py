"""The benchmark's trials, which assert for themselves, at a size that suits every run of the tests."""

from benchmarks.team import promotion, three_workers


def test_three_workers_land_each_packet_once_through_every_fault(tmp_path, server):
    assert three_workers(tmp_path, server, packets=5, lease_seconds=3).met


def test_a_promoted_standby_has_every_acknowledged_command(tmp_path, server):
    assert promotion(tmp_path, commands=10).met
