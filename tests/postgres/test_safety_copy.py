import shutil

import charter
from charter.ledger.copies import copies_of, update_safety_copy
from tests.audit.scenes import finished


def test_a_teams_copy_follows_redactions_and_is_never_restored_as_a_ledger_of_its_own(team, caplog):
    first, other = team.first, team.join()
    finished(first.ledger, output="a secret")
    update_safety_copy(first.ledger)
    [folder] = copies_of(first.ledger)

    def holds_it():
        return any(b"a secret" in path.read_bytes() for path in folder.glob("blobs/*/*"))

    assert holds_it()
    finished(other.ledger, number=2, output="only on the server")
    charter.redact(other.ledger, containing="a secret", reason="leak")
    update_safety_copy(first.ledger)
    assert not holds_it() and caplog.messages == []

    first.close()
    shutil.rmtree(first.directory)
    with charter.init(first.path) as ledger:
        assert ledger.position().seq == 1
    assert "charter remote set" in caplog.text
    assert charter.set_remote(team.url, first.path).seq == other.ledger.position().seq
