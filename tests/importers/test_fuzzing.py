"""Whatever a file holds, it is refused with nothing written, or every record is accounted for, once."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import charter
from tests.support import Repo

WORDS = ["1", "2", "3", "1.1", "1-1", "wp-0000000a", "wp-0000000b", "task 0", "done", "open", "deferred", "failed"]
WORDS += ["cancelled", "blocks", "parent-child", "waits-for", "children", "high", "2026-03-14", "14/3/26", "\ud83d", ""]
word = st.sampled_from(WORDS)
scalar = word | word | st.none() | st.booleans() | st.integers(0, 3) | st.floats() | st.text(max_size=8)
value = scalar | st.lists(scalar, max_size=3) | st.dictionaries(word, scalar, max_size=2)


def records(required, names, **nested):
    optional = {**dict.fromkeys(names.split(), value), **{name: each | value for name, each in nested.items()}}
    return st.lists(st.fixed_dictionaries(dict.fromkeys(required.split(), word), optional=optional), max_size=5)


def lines(*pieces):
    line = st.lists(st.sampled_from(pieces) | word | st.text(max_size=3), max_size=7).map("".join)
    return st.lists(line, max_size=8).map("\n".join)


TASK = "status priority dependencies details acceptanceCriteria createdAt complexity"
JSON = {
    "beads": records(
        "id title",
        "status priority created_at updated_at issue_type parent comments close_reason defer_until",
        dependencies=records("type depends_on_id", ""),
    ),
    "taskmaster": records("id title", TASK, subtasks=records("id title", TASK)).map(lambda tasks: {"tasks": tasks}),
    "ralph": records("title", "id priority passes dependsOn notes").map(lambda stories: {"userStories": stories}),
    "github": records(
        "number title", "body state labels createdAt url comments parent", blockedBy=records("number", "")
    ),
    "board": records("id instruction", "phase after parent key cause source created_at phase_history result"),
}
FILES = {
    **{name: strategy.map(json.dumps) for name, strategy in JSON.items()},
    "csv": lines(",", ",", ",", ",", '"', ";").map("id,title,status,after,parent,created,blocks,test\n".__add__),
    "checklist": lines("\n- [ ] ", "\n  - [x] ", "\n- [ ] T1 ", "[P] ", "depends on T1-T2", "\n# ", "```", "**", "> "),
    "backlog": st.builds(
        "---\nid: task-1\ntitle: a\n{}\n---\n{}".format,
        lines("\nstatus: ", "\ndependencies: ", "\ncreated_date: ", "\nassignee: ", "\nordinal: ", "[", "]", "@", "- "),
        lines("\n## Acceptance Criteria\n", "\n- [ ] ", "```", "\n## Final Summary\n"),
    ),
}


@pytest.mark.parametrize("format", FILES)
@settings(max_examples=10)
@given(data=st.data())
def test_any_two_files(format, data):
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo.create(Path(folder, "project"), git=False)
        with repo.ledger:
            for _ in range(2):
                content = data.draw(FILES[format])
                repo.write({"tasks": content.encode(errors="replace")})
                check(repo, format, content)


def check(repo, format, content):
    before = repo.events("packet.created")
    try:
        report = charter.import_tasks(repo.ledger, repo.path / "tasks", format=format)
    except charter.BadInput as error:
        assert error.code == "bad_input"  # a cycle or an unknown id is the importer's to settle
        assert repo.events("packet.created") == before
        return
    assert report.read == report.imported + report.skipped
    if format in ("beads", "github", "board"):
        assert report.read == len(json.loads(content))
    assert len(repo.events("packet.created")) == len(before) + report.imported
    assert not any(packet.verified for packet in charter.work(repo.ledger, all=True))
    assert charter.import_tasks(repo.ledger, repo.path / "tasks", format=format).imported == 0
    charter.verify(repo.ledger)
