"""A small spec, and short ways to build it and to read its state."""

import charter
from charter.events.requests import CheckRun
from charter.events.specs import SpecRan
from charter.judge.frameworks.results import Results, TestResult, encode_results

AUTH = """\
# Auth

People sign in.

## Login

A password has 12 characters.

## Token refresh

A token lasts 15 minutes.

### Rotation

Each refresh gives a new token.
"""
BILLING = "# Billing\n\nInvoices go out monthly.\n\n## Tax\n\nVAT is added.\n"


def edit(repo, old, new, path="spec/auth.md"):
    text = (repo.path / path).read_text()
    assert old in text
    repo.write({path: text.replace(old, new)})


def move(repo, old, new):
    (repo.path / new).parent.mkdir(parents=True, exist_ok=True)
    (repo.path / old).rename(repo.path / new)


def finish(repo, request, status="done"):
    """Hand in a claimed request, with a changed file."""
    repo.write({"code.txt": request.id})
    charter.report(repo.ledger, request=request.id, status=status, message="Finished")


def build(repo, *refs, packet=None):
    """Close a packet with these references, or a queued one, as DONE."""
    packet = packet or repo.add(specs=list(refs))
    charter.report(repo.ledger, packet=packet, status="done", message="Finished", verify=False)
    assert repo.packet(packet).phase == "DONE"
    return packet


def parts(repo, **options):
    documents = charter.spec_trace(repo.ledger, **options).documents
    return {part.ref: part for document in documents for part in (document, *document.sections)}


def in_state(repo, state):
    return {ref for ref, part in parts(repo).items() if part.state == state}


def changes(repo):
    return [(change.change, change.id) for change in charter.spec_status(repo.ledger).changes]


def problems(repo):
    return {problem.path: problem for problem in charter.spec_status(repo.ledger).problems}


def record_results(repo, statuses):
    """Link one test to each reference, and record a run in which they ended so."""
    tests = [f"# spec: {ref}\ndef test_{number}(): ...\n" for number, ref in enumerate(statuses)]
    repo.write({"tests/test_spec.py": "import os\n\n" + "\n".join(tests)})
    results = tuple(
        TestResult(f"tests/test_spec.py::test_{number}", status, "tests/test_spec.py", f"test_{number}")
        for number, status in enumerate(statuses.values())
        if status
    )
    blob = repo.ledger.log.blobs.put(encode_results(Results(results)))
    ended = {"passed": True, "exit_code": 0, "duration_ms": 1, "output_blob": blob, "tests_blob": blob}
    run = CheckRun(type="test", command="pytest", origin="charter.toml", required=True, **ended)
    repo.ledger.transact(lambda state: [SpecRan(tree="0" * 40, checks=(run,))])
