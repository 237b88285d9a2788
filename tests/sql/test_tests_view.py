"""The view `tests` reads whole blobs of results, and those that hold only differences."""

import charter
from charter.events.requests import CheckRan, CheckRun
from charter.judge.frameworks.results import encode_results
from tests.frameworks.test_storing import suite
from tests.sql.story import LOGIN, Story


def test_a_run_that_is_stored_as_differences_has_all_its_rows(repo):
    blobs = repo.ledger.log.blobs
    names = [blobs.put(encode_results(suite(range(1000))))]
    for results in (suite(range(1, 1002), failing=[7]), suite(range(1000))):
        names.append(blobs.put(encode_results(results, names[-1], lambda name: blobs.path(name).read_bytes())))
        assert blobs.path(names[-1]).stat().st_size < 1000
    facts = {"type": "test", "origin": "charter.toml", "required": True, "duration_ms": 1, "exit_code": 0}
    told = Story(repo.ledger)
    told.create(LOGIN, "Add login")
    told.attempt(LOGIN, "sonnet", 1.0, [True], "DONE")
    for name in names:
        run = CheckRun(command="pytest", passed=True, output_blob=name, tests_blob=name, **facts)
        told.write(CheckRan(packet=LOGIN, request="rq-00000001", tree="1" * 40, check=run, purpose="originals"))

    query = "SELECT count(*), min(name), count_if(status = 'failed') FROM tests GROUP BY seq ORDER BY seq"
    with charter.connect(repo.ledger) as db:
        assert db.execute(query).fetchall() == [
            (1000, "test_case[00000]", 0),
            (1001, "test_case[00001]", 1),
            (1000, "test_case[00000]", 0),
        ]
