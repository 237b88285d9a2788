"""A small spec, and short ways to build it and to read its state."""

import charter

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
    """Take a packet with these references, or a queued one, through to DONE."""
    packet = packet or repo.add(specs=list(refs), test_command="true")
    finish(repo, charter.claim(repo.ledger, packet))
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
