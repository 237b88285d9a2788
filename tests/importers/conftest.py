import json

import pytest

import charter
from tests.support import Repo


class Importer:
    """Writes a file of tasks into a project, imports it, and looks at the packets by their source ids."""

    def __init__(self, repo):
        self.repo = repo

    def __call__(self, name, content=None, **options):
        if content is not None:
            self.write(name, content)
        report = charter.import_tasks(self.repo.ledger, self.repo.path / name, **options)
        assert report.read == report.imported + report.skipped
        assert report.skipped == sum(report.reasons.values())
        return report

    def write(self, name, content):
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        self.repo.write({name: content if isinstance(content, str | bytes) else json.dumps(content)})

    def __getitem__(self, source_id):
        return self.repo.packet(source_id)

    def all(self):
        return list(charter.work(self.repo.ledger, all=True))

    def after(self, source_id):
        return [self[each].source.id for each in self[source_id].after]

    def ready(self):
        return [packet.source.id for packet in charter.queue(self.repo.ledger) if packet.ready]

    def phases(self):
        return {packet.source.id: packet.phase for packet in self.all()}

    def refusal(self, name, content=None, **options):
        """The message and hint of an import that must be refused and write nothing."""
        before = self.repo.events()
        with pytest.raises(charter.BadInput) as caught:
            self(name, content, **options)
        assert self.repo.events() == before
        return f"{caught.value.message} {caught.value.hint}"


@pytest.fixture
def bring(tmp_path):
    repo = Repo.create(tmp_path / "project", git=False)
    yield Importer(repo)
    repo.close()
