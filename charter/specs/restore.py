"""Rebuilding the spec's files from the ledger. A file is replaced only if the ledger can give it back."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.specs import SpecRenamed, SpecSynced
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.projections.specs import SpecState
from charter.specs.documents import Unreadable, text_from, version_of
from charter.specs.drift import Spec, read_spec_folders
from charter.specs.folders import SUFFIXES, inside
from charter.specs.scan import read_file


class Restored(Struct):
    """One file that differed from the ledger. `kept` means that it still does, and `reason` says why."""

    path: str
    action: Literal["written", "deleted", "kept"]
    reason: str = ""


def spec_restore(ledger: Ledger, *, at: Moment | None = None, dry_run: bool = False) -> list[Restored]:
    """Make the files what was last synced, or what was synced `at` a moment. This appends no event."""
    spec = read_spec_folders(ledger)
    then = spec.recorded if at is None else ledger.read(lambda state: state.specs(), at)
    if not then:
        when = "yet" if at is None else "by then"
        raise CharterError(f"No spec had been synced {when}.", "`charter events --type spec` lists the syncs.")
    wanted = {record.path: record for record in then.values() if not record.removed}
    files = _Files(spec, dry_run)
    # With no moment, only the old name of a renamed document goes: any other extra file is a person's addition.
    extra = [each.path for each in spec.documents.values() if each.path not in wanted]
    extra = [path for path in extra if (at is not None or path in files.old_names) and files.recoverable(path)]
    moved = {
        each.old.path: each.new.path for each in spec.drift if each.old and each.new and each.new.path not in extra
    }
    outcomes = []
    for path, record in sorted(wanted.items()):
        if moved.get(path, path) != path and not files.exists(path):
            outcomes.append(Restored(path, "kept", f"it was moved to {moved[path]}, which is not synced"))
        else:
            outcomes += files.restore(record)
    for path in extra:
        if not dry_run:
            (ledger.root / path).unlink()
        outcomes.append(Restored(path, "deleted", "the spec had no such file then"))
    return outcomes


class _Files:
    def __init__(self, spec: Spec, dry_run: bool) -> None:
        ledger = spec.ledger
        self._root, self._stored, self._dry_run = ledger.root, spec.stored, dry_run
        events = ledger.read(lambda state: list(ledger.log.segments.events_at(state.other_places("spec."))))
        self._blobs = {event.version: event.body_blob for event in events if isinstance(event, SpecSynced)}
        self._paths = {event.path for event in events if isinstance(event, SpecSynced | SpecRenamed)}
        self.old_names = {event.old_path for event in events if isinstance(event, SpecRenamed)}

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def _version(self, path: str) -> str | None:
        try:
            return version_of(text_from(read_file(str(self._root), path))) if (self._root / path).is_file() else None
        except Unreadable:
            return None

    def recoverable(self, path: str) -> bool:
        """Whether the ledger has all of this file's text. It has not, if that was masked or redacted."""
        version = self._version(path)
        text = self._stored.text(self._blobs.get(version or ""))
        return path in self._paths and text is not None and version_of(text) == version

    def restore(self, record: SpecState) -> Iterator[Restored]:
        path = record.path
        if not path.lower().endswith(SUFFIXES) or not inside(self._root, path):
            yield Restored(path, "kept", "it leads out of the repository")
        elif self._version(path) == record.version:
            return
        elif (content := self._stored.content(record.body_blob)) is None:
            yield Restored(path, "kept", "its text was redacted")
        elif self.exists(path) and not self.recoverable(path):
            yield Restored(path, "kept", "it has edits that are not in the ledger")
        else:
            yield self._write(record, content)

    def _write(self, record: SpecState, content: bytes) -> Restored:
        try:
            if not self._dry_run:
                real = Path(os.path.realpath(self._root / record.path))
                real.parent.mkdir(parents=True, exist_ok=True)
                disk.write_file(real, [content])
        except OSError as error:
            return Restored(record.path, "kept", f"it cannot be written: {error.strerror}")
        masked = version_of(self._stored.text(record.body_blob) or "") != record.version
        return Restored(record.path, "written", "with its secrets masked" if masked else "")
