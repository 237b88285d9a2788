"""What a packet from `spec plan` tells its agent. The document itself is attached."""

from charter.rules.markdown import backticks_for
from charter.specs.builds import Build
from charter.specs.coverage import Coverage
from charter.specs.diffs import text_diff
from charter.specs.drift import Spec

MAX_DIFF_CHARS = 100_000
MAX_LISTED_SECTIONS = 50


def instruction_for(spec: Spec, coverage: Coverage, running: Build | None) -> str:
    """`running` is a packet that is building an older text, from which this one will go on."""
    document = coverage.document
    name = f"{document.id} ({document.title})" if document.title != document.id else document.id
    if running and running.packet:
        opening = f"{document.path} changed while {running.packet.id} was building it."
        return _update(name, opening, [_diff_since(spec, coverage, running)])
    outdated = [coverage.newest(index) for index, state in enumerate(coverage.at_rest) if state == "stale"]
    diffs = [_diff_since(spec, coverage, build) for build in dict.fromkeys([*outdated, *coverage.lost]) if build]
    if coverage.newest(0):
        return _update(name, f"{document.path} has changed since it was built.", diffs)
    paragraphs = [
        f"Implement spec {name}",
        f"Make the project do what {document.path} says. Keep what already does, and leave the spec as it is.",
    ]
    built = [
        section.title
        for index, section in enumerate(document.sections)
        if coverage.at_rest[index] == "built" and coverage.at_rest[section.parent] != "built"
    ]
    if built:
        paragraphs.append("These sections are built already: " + "; ".join(built[:MAX_LISTED_SECTIONS]) + ".")
    record = spec.records.get(document.id)
    if not diffs and record and record.version != document.version and (old := spec.stored.text(record.body_blob)):
        diffs = [text_diff(old, spec.ledger.masker.mask_text(document.text), record.path, document.path)]
    return "\n\n".join([*paragraphs, *_shown(diffs)])


def _update(name: str, opening: str, diffs: list[str]) -> str:
    task = "Make the project do what it says now, and leave the spec as it is."
    return "\n\n".join([f"Implement the changes to spec {name}", f"{opening} {task}", *_shown(diffs)])


def _diff_since(spec: Spec, coverage: Coverage, build: Build) -> str:
    document, old = coverage.document, spec.stored.text(build.blob)
    if old is None:
        return ""
    new = spec.ledger.masker.mask_text(document.text_of(build.section)) if build.section else ""
    place = f"{document.path}#{build.section.slug}" if build.section and build.section.slug else document.path
    return text_diff(old, new, place, place)


def _shown(diffs: list[str]) -> list[str]:
    if not (diff := "".join(diffs)):
        return []
    kept = diff[:MAX_DIFF_CHARS].removesuffix("\n")
    fence = backticks_for(kept, 3)
    paragraphs = [f"What changed:\n\n{fence}diff\n{kept}\n{fence}"]
    if len(diff) > MAX_DIFF_CHARS:
        paragraphs.append(f"The diff is cut after {MAX_DIFF_CHARS:,} characters: go by the document.")
    return paragraphs
