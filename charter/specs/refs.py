"""From a reference, such as `auth` or `auth#token-refresh`, to the document and section that it names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from unicodedata import normalize
from urllib.parse import unquote

from charter.events.errors import BadInput
from charter.events.requests import SpecPin
from charter.ledger.inputs import suggestion
from charter.projections.fold import SpecState
from charter.specs.documents import Document, Section, slug_of
from charter.specs.drift import Drift, Spec

Target = tuple[Document, Section]
MAX_SUGGESTIONS = 20  # each looks at every name, and a moved folder can break thousands of links
_USUAL_FOLDERS = ("openspec/specs", "specs", "docs/specs", "docs/spec", ".kiro/specs")
_TEMPLATE = re.compile(r"[\d_.-]*((spec|feature|requirements?|adr|rfc|plan|tasks)[-_.])?template")
_WORKING_PAPERS = ("plan", "tasks", "research", "quickstart", "design")


class Refs:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.has_documents = bool(spec.documents)
        self._by_slug: dict[str, dict[str, Section]] = {}
        self._renames: dict[str, dict[str, str]] = {}
        self._suggestions = 0

    def typed(self, ref: str) -> Target:
        """What a person means: an id, a path or the end of an id, in any letter case, with or without a section."""
        ref = normalize("NFC", ref.strip())
        if found := self.stored(ref):
            return found
        name, _, section = ref.rpartition("#") if "#" in ref and not self._candidates(ref) else (ref, "", "")
        document = self._document(name.strip())
        return document, self._typed_section(document, section) if section.strip() else document.sections[0]

    def linked(self, ref: str) -> tuple[Document, list[int]]:
        """The section that a test's link names, and then the named requirement of which that is a scenario."""
        document, section = self.typed(ref)
        sections, indexes = document.sections, [document.index_of(section)]
        if section.kind == "heading" and not section.slug and sections[1:] and sections[1].end == section.end:
            indexes = [1]  # a document's name stands for the text under its title
        while sections[indexes[-1]].is_scenario:
            indexes.append(sections[indexes[-1]].parent)
        return document, indexes

    def selected(self, refs: Sequence[str] | str) -> list[Target]:
        """What these name, or with none, every document."""
        if not refs:
            return [(document, document.sections[0]) for document in self._spec.documents.values()]
        targets = map(self.typed, [refs] if isinstance(refs, str) else refs)
        return list({document.ref(section): (document, section) for document, section in targets}.values())

    def stored(self, ref: str, seq: int | None = None) -> Target | None:
        """What a packet's reference names now, through any renames since `seq`. Nothing is guessed."""
        if document := self.document(ref, seq):
            return document, document.sections[0]
        name, _, slug = ref.rpartition("#")
        if (document := self.document(name, seq)) and (section := self.section(document, slug)):
            return document, section
        return None

    def pinned(self, pin: SpecPin, seq: int | None = None) -> tuple[Document | None, Section | None]:
        """Where a pinned text is now. The text itself is the surest sign, since repeated headings are numbered."""
        document = self.document(pin.spec, seq)
        if document is None and pin.spec not in self._spec.recorded:  # it was renamed before its first sync
            holders = self._by_version.get(pin.version, [])
            document = self._by_path.get(pin.path) or (holders[0] if len(holders) == 1 else None)
        if document is None or not pin.section:
            return document, document.sections[0] if document else None
        named = self.section(document, pin.section)
        candidates = [named, *document.sections[1:]] if named else document.sections[1:]
        return document, next((each for each in candidates if document.version_of(each) == pin.version), named)

    def document(self, name: str, seq: int | None = None) -> Document | None:
        """An id that was given up and taken by another document means the one that had it at `seq`."""
        if not (holders := self._former.get(name)):
            return self._spec.documents.get(name)
        if seq is not None and (then := [document for until, document in holders if until > seq]):
            return then[0]
        return self._spec.documents.get(name) or holders[-1][1]

    def section(self, document: Document, slug: str) -> Section | None:
        """The one that has this slug, or else had it before a rename."""
        if document.id not in self._by_slug:
            self._by_slug[document.id] = {section.slug: section for section in document.sections}
        by_slug = self._by_slug[document.id]
        if slug not in by_slug and (record := self._spec.records.get(document.id)):
            slug = record.former_sections.get(slug, slug)
            if slug not in by_slug:
                slug = self._unsynced_renames(record, document).get(slug, slug)
        return by_slug.get(slug)

    def _unsynced_renames(self, record: SpecState, document: Document) -> dict[str, str]:
        if document.id not in self._renames:
            changes = self._spec.section_changes(Drift(record, document))
            self._renames[document.id] = {each.old_section: each.section for each in changes if each.old_section}
        return self._renames[document.id]

    @cached_property
    def _former(self) -> dict[str, list[tuple[float, Document]]]:
        former: dict[str, list[tuple[float, Document]]] = defaultdict(list)
        for name, record in self._spec.records.items():
            unsynced = {record.id: float("inf")} if record.id != name else {}
            for old, until in {**record.former_ids, **unsynced}.items():
                former[old].append((until, self._spec.documents[name]))
        return {old: sorted(holders, key=lambda holder: holder[0]) for old, holders in former.items()}

    @cached_property
    def _by_path(self) -> dict[str, Document]:
        return {normalize("NFC", document.path): document for document in self._spec.documents.values()}

    @cached_property
    def _by_ending(self) -> dict[str, dict[str, Document]]:
        """The documents that each end of an id or a path could mean, in lower case."""
        found: dict[str, dict[str, Document]] = defaultdict(dict)
        for path, document in self._by_path.items():
            stem = path.rpartition(".")[0].casefold()
            for spelling in (document.id.casefold(), path.casefold(), stem, stem.removesuffix("/spec")):
                parts = spelling.split("/")
                for start in range(len(parts)):
                    found["/".join(parts[start:])][document.id] = document
        return found

    @cached_property
    def _documents_under(self) -> Counter[str]:
        folders = (path.split("/")[:-1] for path in self._by_path)
        return Counter("/".join(parts[:end]) for parts in folders for end in range(len(parts) + 1))

    @cached_property
    def _by_version(self) -> dict[str, list[Document]]:
        holders = defaultdict(list)
        for document in self._spec.documents.values():
            for version in set(map(document.version_of, document.sections)):
                holders[version].append(document)
        return holders

    def mentioned_by(self, document: Document) -> list[Document]:
        """The other documents that it links to."""
        folder = os.path.dirname(document.path)
        paths = (os.path.normpath(os.path.join(folder, unquote(link))).lstrip("/") for link in document.outline.links)
        ways = (normalize("NFC", path + ending) for path in paths for ending in ("", ".md", "/spec.md"))
        return [each for each in map(self._by_path.get, ways) if each and each is not document]

    def why_no_spec(self, document: Document) -> str | None:
        """What a document is, if it holds no requirements. Any `kind` in its front matter settles that."""
        if kind := document.outline.field("kind"):
            return {"index": "an index", "template": "a template"}.get(kind.lower())
        folder, _, name = document.path.rpartition("/")
        stem, within = name.lower().rpartition(".")[0], f"/{folder.lower()}"
        if _TEMPLATE.fullmatch(stem) or within.endswith(("/templates", "/_templates")):
            return "a template"
        feature = os.path.dirname(folder) if within.endswith("/checklists") else folder
        if (stem in _WORKING_PAPERS or feature != folder) and f"{feature}/spec.md" in self._by_path:
            return "a working paper beside its spec.md"
        if stem == "readme":
            return "an index" if self._documents_under[folder] > 1 else None
        is_index = stem in ("index", "_index", "summary", "contents", "toc") or document.outline.is_only_links
        return "an index" if is_index and self.mentioned_by(document) else None

    def _paths(self, name: str) -> list[str]:
        """What `name` would be as a path from the top of the checkout, or from the working directory."""
        root = self._spec.root
        return [os.path.normpath(name), os.path.relpath(os.path.join(os.getcwd(), name), root)]

    def _candidates(self, name: str) -> list[Document]:
        name = name.replace("\\", "/").rstrip("/")
        if exact := self.document(name) or next(filter(None, map(self._by_path.get, self._paths(name))), None):
            return [exact]
        ending = os.path.normpath(name).casefold()
        found = list(self._by_ending.get(ending, {}).values())
        return [each for each in found if each.id.casefold() == ending] or found

    def _suggestion(self, name: str, choices: Iterable[str]) -> str:
        self._suggestions += 1
        return suggestion(name, choices) if self._suggestions <= MAX_SUGGESTIONS else ""

    def _document(self, name: str) -> Document:
        spec, candidates = self._spec, self._candidates(name)
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise _ambiguous(name, [each.id for each in candidates])
        record = spec.recorded.get(name)
        for problem in spec.problems:
            stem = f"/{problem.path.rpartition('.')[0].casefold()}".removesuffix("/spec")
            if problem.path in (record and record.path, *self._paths(name)) or stem.endswith(f"/{name.casefold()}"):
                raise BadInput(f"{problem}.", "Mend that file.", code="unknown_spec")
        hint = self._suggestion(name, spec.documents) if spec.documents else where_documents_go(spec)
        if spec.problems:
            hint += " Some files could not be read: see `charter spec status`."
        raise BadInput(f"There is no spec document {name!r}.", hint, code="unknown_spec")

    def _typed_section(self, document: Document, typed: str) -> Section:
        slug = slug_of(typed)
        if slug and (section := self.section(document, slug) or self.section(document, slug.replace("_", "-"))):
            return section
        # OpenSpec starts its headings with "Requirement:", and others number theirs.
        candidates = [each for each in document.sections if slug and each.slug.endswith(f"-{slug}")]
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise _ambiguous(f"{document.id}#{typed}", [document.ref(each) for each in candidates])
        slugs = [each.slug for each in document.sections[1:]]
        hint = self._suggestion(slug, slugs) if slugs else "It has no headings."
        raise BadInput(f"{document.id} has no section {typed!r}.", hint, code="unknown_spec")


def where_documents_go(spec: Spec) -> str:
    """A hint for a project in which no document was found."""
    for folder in _USUAL_FOLDERS:
        if folder not in spec.folders and (spec.root / folder).is_dir():
            return f'To read {folder}/, put spec_folders = ["{folder}"] in charter.toml.'
    folders = " or ".join(f"{folder}/" for folder in spec.folders) or "a folder"
    return f"Put Markdown files in {folders}, or set spec_folders in charter.toml."


def _ambiguous(ref: str, meanings: Sequence[str]) -> BadInput:
    listed = ", ".join(meanings[:10]) + (f" and {len(meanings) - 10} more" if meanings[10:] else "")
    return BadInput(
        f"{ref!r} could mean {len(meanings)} parts of the spec.", f"Choose from: {listed}.", code="ambiguous"
    )
