"""`charter work --format`."""

from pathlib import Path

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.session import session
from charter.presentation.files import require_outside_ledger
from charter.presentation.inputs import choose

_BY_ENDING = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}


def write_report(format: str | None, file: Path | None, since: str | None, at: str | None) -> None:
    if format is None and file and (format := _BY_ENDING.get(file.suffix.lower())) is None:
        raise BadInput(f"The name {file.name} does not tell its format.", "End it in .md or .html, or give --format.")
    chosen = choose(format or "", ("markdown", "html"), "--format")
    digest = charter.digest(session.ledger(), since=since or "24h", at=at)
    page = charter.render_digest(digest, chosen)
    if file and str(file) != "-":
        require_outside_ledger(file)
        try:
            file.write_text(page, encoding="utf-8", errors="replace")
        except OSError as error:
            raise BadInput(f"Cannot write {file}: {error.strerror}.", "Name a file that you may write.") from None
        output.note(f"Wrote {output.one_line(str(file))}.")
    elif not session.json:
        output.verbatim(page)
    if session.json:
        output.emit(digest)
