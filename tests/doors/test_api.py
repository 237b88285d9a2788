"""The public names load lazily, and a wrong call to any of them is BadInput."""

import inspect
import pickle
import re
from pathlib import Path, PurePath

import pytest

import charter
from tests.support import Repo

FUNCTIONS = sorted(name for name in charter.__all__ if inspect.isfunction(getattr(charter, name)))

# A right value for each parameter that has no default.
NEEDED = {
    **dict.fromkeys(["packet_id", "packet_ids", "any_id", "request_id"], "PACKET"),
    **dict.fromkeys(["path", "file", "folder", "output", "root"], "FILE"),
    **dict.fromkeys(["instruction", "reason", "ref", "refs", "url", "name", "into", "revisions"], "words"),
    **dict.fromkeys(["ledger", "where"], "LEDGER"),
    "rev": "HEAD",
    "sign_with": "FILE",
    "audit": "AUDIT",
    "digest": "DIGEST",
    "checked": "CHECKED",
    "client": "claude",
    "message": b"{}",
    "agent": "dev",
    "query": "select 1",
    "line": 1,
    "packets": [],
    "pieces": [],
    "environment": {},
}


@pytest.fixture(scope="module")
def unchanging(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("api") / "repo")
    yield repo, repo.add()
    repo.close()


@pytest.fixture
def call(unchanging, tmp_path, monkeypatch):
    """Call a function with these arguments, and right ones for the rest. It must refuse, and write nothing."""
    repo, packet = unchanging
    monkeypatch.chdir(repo.path)
    stand_ins = {
        "PACKET": lambda: packet,
        "FILE": lambda: tmp_path / "file",
        "LEDGER": lambda: repo.ledger,
        "AUDIT": lambda: charter.audit_release(repo.ledger, "HEAD..HEAD"),
        "CHECKED": lambda: charter.check(repo.path),
        "DIGEST": lambda: charter.digest(repo.ledger),
    }

    def call(function_name, /, **wrong):
        function = getattr(charter, function_name)
        arguments = {}
        for each in named_parameters(function):
            if each.default is each.empty:
                value = NEEDED[each.name]
                arguments[each.name] = stand_ins[value]() if str(value) in stand_ins else value
        if function_name == "read":
            arguments["query"] = repr
        if function_name == "report":
            arguments["status"] = "done"
        before = repo.events()
        with pytest.raises(charter.BadInput) as refusal:
            function(**{**arguments, **wrong})
        assert repo.events() == before
        return refusal.value

    return call


def named_parameters(function):
    return [each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD]


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(charter, "addd")


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(charter.open)) is charter.open


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_refuses_an_unknown_keyword_and_a_wrong_type_for_each_parameter(call, name):
    assert "jobz" in call(name, jobz=2).message
    for each in named_parameters(getattr(charter, name)):
        if each.name != "observer":
            assert f"{each.name} cannot be" in call(name, **{each.name: object()}).message


WRONG_VALUES = [
    ("queue", {"limit": -1}),
    ("queue", {"limit": "10"}),
    ("queue", {"offset": 10**30}),
    ("queue", {"at": "the other day"}),
    ("queue", {"at": 1.5}),
    ("queue", {"ledger": None}),
    ("work", {"status": ["done", 3]}),
    ("work", {"status": "finished"}),
    ("work", {"all": "no"}),
    ("show", {"any_id": None}),
    ("show", {"any_id": "\ud800"}),
    ("add", {"priority": "urgent"}),
    ("add", {"timeout_minutes": "soon"}),
    ("add", {"context": object()}),
    ("add_many", {"packets": {"instruction": "One"}}),
    ("add_many", {"packets": iter([3])}),
    ("add_from", {"path": "a\0b"}),
    ("edit", {"priority": 7}),
    ("edit", {"context": {"filez": []}}),
    ("route", {"complexity": "huge"}),
    ("report", {"status": "finished"}),
    ("report", {"status": "done", "criteria_met": 3}),
    ("list_events", {"wanted": charter.EventFilter(types="packet.eaten")}),
    ("sql", {"files": "one.csv"}),
    ("bounded_sql", {"seconds": float("nan")}),
    ("stats", {"reports": "profit"}),
    ("import_tasks", {"format": "jira"}),
    ("plan", {"status": "finished"}),
    ("run", {"jobs": "two"}),
    ("run", {"jobs": 0}),
    ("run", {"budget": "plenty"}),
    ("run", {"worktree": "perhaps"}),
    ("run", {"runner": 3}),
    ("invoke", {"jobs": "two"}),
    ("invoke", {"priority": "urgent"}),
]


@pytest.mark.parametrize(
    ("name", "wrong"), WRONG_VALUES, ids=[f"{name}-{[*wrong][-1]}" for name, wrong in WRONG_VALUES]
)
def test_a_wrong_value_is_refused(call, name, wrong):
    call(name, **wrong)


def test_too_few_or_too_many_arguments_are_refused(repo):
    with pytest.raises(charter.BadInput, match="any_id"):
        charter.show(repo.ledger)
    with pytest.raises(charter.BadInput, match="too many"):
        charter.queue(repo.ledger, "dev")


def test_a_misspelt_keyword_gets_the_right_one_as_its_hint(call):
    assert call("queue", limt=1).hint == "Did you mean 'limit'?"


def test_loose_but_clear_arguments_work(repo):
    packet = repo.add()
    assert charter.queue(repo.ledger, limit=None)[0].id == packet
    assert charter.work(repo.ledger, all=1, status={"queued"})[0].id == packet
    assert charter.has_ledger(PurePath(repo.path))
    assert len(charter.add_many(repo.ledger, ({"instruction": word} for word in ("One", "Two")))) == 2


def test_a_snapshot_answers_for_the_moment_asked(repo):
    first = repo.add()
    seq = repo.ledger.position().seq
    second = repo.add(after=[first])
    assert charter.read(repo.ledger, lambda now: now.dependants(first, 10)) == [second]
    assert charter.read(repo.ledger, lambda then: then.count(), at=seq) == 1


@pytest.mark.parametrize("door", ["cli", "mcp", "web"])
def test_no_door_reaches_the_log_or_the_state_through_a_ledger(door):
    """The import contracts cannot see this way round the API."""
    for path in Path(charter.__file__).with_name(door).glob("*.py"):
        assert re.findall(r"ledger(?:\(\))?\.(?:log|projector|read|transact)\b", path.read_text()) == [], path
