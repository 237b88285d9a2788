"""`[[approvals]]`: which changes need whose signatures. The gate and the release audit both ask here."""

import posixpath
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event, timestamp
from charter.events.errors import BadInput
from charter.events.packets import PacketApproved, PacketClaimed, PacketCreated, PacketEdited, PacketRetried
from charter.events.requests import ApprovalsCounted, ApprovalTally, RequestReported
from charter.events.work import Work
from charter.git.patches import TreePair, is_same_change
from charter.git.repository import Git, open_git
from charter.ledger.config import ApprovalRule, validate_approval_rule
from charter.ledger.core import HUMAN, Ledger
from charter.ledger.inputs import bare, typed
from charter.location import CONFIG_NAME
from charter.names import counted, matcher, printable, some_names
from charter.projections.packets import key_of
from charter.projections.state import State
from charter.signing.signatures import APPROVAL, AllowedSigners, Approval, BadEvidence, check_approval, matches

Part = Literal["added", "edited", "claimed", "wrote"]

MAX_LINKS = 8
MAX_LISTED_PATHS = 20
OWN_WORK: dict[Part, str] = {
    "added": "is the requester",
    "edited": "changed what it asks, and so is a requester",
    "claimed": "claimed this work",
    "wrote": "is an author of this commit",
}


class Involved(Struct, frozen=True):
    """Someone who had a part in a change, under the name that they gave, and when they first did."""

    name: str
    part: Part
    ts: str | None = None

    @property
    def is_requester(self) -> bool:
        return self.part in ("added", "edited")


class Signature(Struct, frozen=True):
    """A good signature on the change in question."""

    key: str
    ts: str


class _Rules(Struct):
    approvals: tuple[ApprovalRule, ...] = ()


class Rulebook:
    """The rules of one tree, with the text of each signers file there. `files` are all the paths that were read."""

    def __init__(self, rules: Sequence[ApprovalRule], signers: dict[str, str], files: Sequence[str] = ()) -> None:
        self.rules = tuple(rules)
        self.files = frozenset(files)
        self._texts = signers

    def says_the_same_as(self, other: "Rulebook") -> bool:
        return self.rules == other.rules and self._texts == other._texts

    @cached_property
    def signers(self) -> dict[str, AllowedSigners]:
        return {path: AllowedSigners(text, path) for path, text in self._texts.items()}

    @cached_property
    def _covers(self) -> dict[ApprovalRule, Callable[[str], bool]]:
        return {rule: matcher(rule.paths) for rule in self.rules}

    def due(self, paths: Sequence[str], *, changes_rules: bool) -> dict[ApprovalRule, list[str]]:
        """Each rule that applies, with the paths that make it so. Those with the highest count guard the rules."""
        highest = max((rule.count for rule in self.rules), default=0)
        found = {}
        for rule, covers in self._covers.items():
            guarded = self.files if changes_rules and rule.count == highest else frozenset()
            if covered := [path for path in paths if covers(path) or path in guarded]:
                found[rule] = covered
        return found

    def tally(
        self, rule: ApprovalRule, paths: Sequence[str], signatures: Sequence[Signature], involved: Sequence[Involved]
    ) -> ApprovalTally:
        """One person counts once, whatever their keys and names, and nobody approves their own work."""
        signers = self.signers[rule.signers]
        approvers: dict[str, str] = {}
        seen: set[str] = set()
        refused: dict[str, str] = {}
        for each in signatures:
            owners = signers.owners(each.key, APPROVAL, each.ts)
            names = {owner.lower() for owner in owners}
            if not owners:
                refused[each.key] = signers.why_not(each.key, APPROVAL)
            elif part := own_part(owners, involved):
                refused[each.key] = f"{owners[0]} {OWN_WORK[part]}"
            elif seen.isdisjoint(names):
                approvers[each.key] = owners[0]
                seen |= names
        return ApprovalTally(
            paths=tuple(map(printable, paths[:MAX_LISTED_PATHS])),
            count=rule.count,
            signers=rule.signers,
            approvers=approvers,
            refused=tuple(reason for key, reason in refused.items() if key not in approvers),
        )

    def owner(self, key: str, signed_at: str) -> str | None:
        """Who signs an approval with this key. A key that is listed only for other uses is refused."""
        files = self.signers.values()
        if owners := [name for signers in files for name in signers.owners(key, APPROVAL, signed_at)]:
            return owners[0]
        if lacking := [signers for signers in files if signers.lacks_namespace(key, APPROVAL)]:
            hint = f"Add {APPROVAL} to that line's namespaces, or sign with another key."
            raise BadInput(f"Nothing was approved: {lacking[0].why_not(key, APPROVAL)}.", hint)
        return None


def count_approvals(
    ledger: Ledger,
    git: Git,
    packet_id: str,
    request_id: str,
    base_tree: str,
    tree: str,
    *,
    also_paths: Collection[str] = (),
    also_rules_of: str | None = None,
    obtain: Callable[..., object] = lambda *trees: None,
) -> ApprovalsCounted | None:
    """How a packet's change stands with the rules of its base, or None if no rule is due. It appends nothing.

    `also_paths` land with the work, though `tree` lacks them. The rules of the tree `also_rules_of` count too.
    `obtain` fetches the trees of an approval that was given in another clone.
    """
    books = [read_rulebook(git, base_tree)]
    if also_rules_of and not (other := read_rulebook(git, also_rules_of)).says_the_same_as(books[0]):
        books.append(other)
    if not (books := [book for book in books if book.rules]):
        return None
    paths = list(dict.fromkeys([*git.changed_paths(base_tree, tree), *also_paths]))
    due = [
        (book, rule, covered)
        for book in books
        for rule, covered in book.due(
            paths, changes_rules=not book.files.isdisjoint(also_paths) or changes_rules(git, book, tree)
        ).items()
    ]
    if not due:
        return None
    ledger_id, requester = ledger.read(lambda state: (state.ledger().id, requester_of(state, packet_id)))
    signatures = []
    for event in standing_approvals(ledger.events_of(packet_id)):
        if event.signature and event.base_tree and event.tree:
            obtain(event.base_tree, event.tree)
            if is_same_change(git, TreePair(event.base_tree, event.tree), TreePair(base_tree, tree)):
                with suppress(BadEvidence):  # it counts for nothing, and `verify` names it
                    signatures.append(Signature(check_approval(event, ledger_id, None)[1].key, event.ts))
    involved = involved_in(packet_id, ledger.events_of)
    tallies = tuple(book.tally(rule, covered, signatures, involved) for book, rule, covered in due)
    return ApprovalsCounted(packet=packet_id, request=request_id, tree=tree, requester=requester, tallies=tallies)


def is_met(tally: ApprovalTally) -> bool:
    return len(tally.approvers) >= tally.count


def shortfall(tally: ApprovalTally) -> str:
    wanted = counted(tally.count, "signed approval")
    has = ", ".join(tally.approvers.values()) or "none"
    why = f" ({'; '.join(tally.refused)})" if tally.refused else ""
    return f"the change to {some_names(tally.paths)} needs {wanted} from {tally.signers}, and has {has}{why}"


def read_rulebook(git: Git, tree: str) -> Rulebook:
    """A signers file that the tree lacks allows nobody."""
    files: list[str] = []
    text, where = _text_at(git, tree, CONFIG_NAME, files), f"{CONFIG_NAME} in the tree {tree[:12]}"
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if "approvals" in text.lower():
            raise BadInput(f"{where} is not valid TOML: {error}.", "Commit a mended one.") from None
        settings = {}
    rules = typed({key: value for key, value in settings.items() if bare(key) == "approvals"}, _Rules, where).approvals
    for rule in rules:
        validate_approval_rule(rule, where)
    paths = dict.fromkeys(rule.signers for rule in rules)
    return Rulebook(rules, {path: _text_at(git, tree, posixpath.normpath(path), files) for path in paths}, files)


def read_signers(git: Git, tree: str) -> list[AllowedSigners]:
    """The files that a tree's rules name, or else the one that a rule would name by default."""
    named = list(read_rulebook(git, tree).signers.values())
    path = ApprovalRule(paths=()).signers
    return named or ([AllowedSigners(text, path)] if (text := _text_at(git, tree, path, [])) else [])


def changes_rules(git: Git, before: Rulebook, tree: str) -> bool:
    """Whether `tree` has other rules or signers. Rules that cannot be read are other rules."""
    try:
        return not read_rulebook(git, tree).says_the_same_as(before)
    except BadInput:
        return True


def with_key_owner(ledger: Ledger, signed: Approval) -> Approval:
    """Name the key's owner, if the signers of the work's base do."""
    book = read_rulebook(open_git(ledger.location), signed.base_tree or "HEAD")
    return replace(signed, key_owner=book.owner(key_of(signed.signature or ""), timestamp()))


def standing_approvals(events: Iterable[Event]) -> list[PacketApproved]:
    """Among one packet's events. No signature covers hidden tests, so changing those withdraws every approval."""
    approvals: list[PacketApproved] = []
    hidden_blob = None
    for event in events:
        if isinstance(event, PacketApproved):
            approvals.append(event)
        elif isinstance(event, PacketCreated | PacketEdited) and event.work.hidden_blob != hidden_blob:
            approvals, hidden_blob = [], event.work.hidden_blob
    return approvals


def requester_of(state: State, packet_id: str) -> str | None:
    """The person who added the packet, or the nearest of its ancestors, by their own word."""
    packet = state.packet(packet_id)
    return packet.added_by or (requester_of(state, packet.work.parent) if packet.work.parent else None)


def _text_at(git: Git, tree: str, path: str, files: list[str]) -> str:
    """It follows symbolic links inside the tree, and adds each path that it looks at to `files`."""
    for _ in range(MAX_LINKS):
        files.append(path)
        entry = git.run("--literal-pathspecs", "ls-tree", "--full-tree", tree, "--", path, ok=None).stdout.split()
        if entry[1:2] != [b"blob"]:
            break
        text = git.objects.read(entry[2].decode()).decode("utf-8-sig", errors="replace")
        if entry[0] != b"120000":
            return text
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), text))
    return ""


def involved_in(packet: str, events_of: Callable[[str], Iterable[Event]]) -> list[Involved]:
    """Those who added a packet, changed what it asks, or claimed it.

    A packet that no person added also has the requesters of its parent, or of the packet that it revises.
    """
    found: dict[tuple[str, Part], Involved] = {}
    seen: set[str] = set()
    next_packet: str | None = packet
    while next_packet and next_packet not in seen:
        seen.add(next_packet)
        events = list(events_of(next_packet))
        for each in _involved(events):
            if next_packet == packet or each.is_requester:
                found.setdefault((each.name, each.part), each)
        next_packet = _origin(events)
    return list(found.values())


def own_part(signer_names: Sequence[str], involved: Iterable[Involved]) -> Part | None:
    """What makes a change this signer's own work, if anything does. A signer's names may be patterns."""
    names = [name.lower() for name in signer_names]
    return next((each.part for each in involved if any(matches(each.name.lower(), name) for name in names)), None)


def _involved(events: Iterable[Event]) -> Iterator[Involved]:
    asked = None
    for event in events:
        match event:
            case PacketCreated():
                asked = _what_it_asks(event)
                yield from _named(event, "added")
            case PacketEdited() if _what_it_asks(event) != asked:
                asked = _what_it_asks(event)
                yield from _named(event, "edited")
            case PacketRetried() if event.note:  # the note joins the prompt
                yield from _named(event, "edited")
            case PacketClaimed(owner=owner) if owner.run is None:
                yield from _named(event, "claimed")
                if owner.name != HUMAN:
                    yield Involved(owner.name, "claimed", event.happened_at)
            case RequestReported():  # `report --packet` hands in work with no claim
                yield from _named(event, "claimed")


def _named(event: Event, part: Part) -> Iterator[Involved]:
    """An event of a run or of an agent has no person."""
    if event.person:
        names = (event.person.email, event.actor)
        yield from (Involved(name, part, event.happened_at) for name in names if name and name != HUMAN)


def _what_it_asks(event: PacketCreated | PacketEdited) -> tuple[Work, str | None]:
    """All but when it runs, who runs it, and how it is filed."""
    work = replace(
        event.work, agent="", priority="P1", complexity="medium", timeout_minutes=0, after=(), title=None, labels=()
    )
    return work, event.work_blob


def _origin(events: Iterable[Event]) -> str | None:
    for event in events:
        if isinstance(event, PacketCreated) and not (event.person and event.person.email):
            return event.revises or event.work.parent
    return None
