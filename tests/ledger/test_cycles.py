import json

import pytest


def refusal(repo, length):
    ring = [{"instruction": "Step", "key": f"k{n}", "after": [f"k{(n + 1) % length}"]} for n in range(length)]
    return repo.run("add", "--from", "-", stdin=json.dumps(ring), status=2).stderr


# spec: lifecycle#the-queue
@pytest.mark.parametrize(
    ("length", "path"),
    [
        (3, "k0 -> k1 -> k2 -> k0."),
        (5000, "k0 -> k1 -> k2 -> k3 -> (4,993 more) -> k4997 -> k4998 -> k4999 -> k0."),
    ],
)
def test_a_cycle_is_named_by_its_ends(repo, length, path):
    assert path in refusal(repo, length)
