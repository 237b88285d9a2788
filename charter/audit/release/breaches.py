"""What is wrong with a commit, and what else a reader should know of it. No I/O."""

from collections.abc import Container, Iterator

from charter.audit.release.approvals import Approved
from charter.audit.release.report import Account, AuditedWork, Breach
from charter.git.commits import Commit
from charter.rules.names import some_names
from charter.signing.approval_rules import is_met, shortfall


def breaches(
    account: Account, approved: Approved, mended: Container[str], *, allow_outside: bool
) -> Iterator[tuple[Breach, str]]:
    """`mended` has the packets that the same range goes on to revert or revise."""
    if account.status == "altered":
        yield "altered", _how_altered(account)
    if account.status == "outside" and not allow_outside:
        extra = f"This merge has changes of its own, to {some_names(account.differing_paths)}."
        yield "outside", extra if account.differing_paths else "No packet accounts for this commit."
    for work in approved.work:
        if work.kind == "work":
            yield from _unsound(work, is_mended=work.packet in mended)
        for approval in work.approvals:
            if approval.signature and not approval.key:
                yield "bad_evidence", f"The approval of {work.packet} at seq {approval.seq} has a bad signature."
    for tally in approved.tallies:
        if not is_met(tally):
            sentence = shortfall(tally)
            yield "approvals", f"{sentence[0].upper()}{sentence[1:]}."
    if approved.unreadable_rules:
        yield "rules", f"Its approval rules cannot be read, so the earlier ones stay: {approved.unreadable_rules}"


def remark(commit: Commit, account: Account) -> str | None:
    if account.status in ("altered", "outside"):
        return None
    if not account.work:
        return "A merge with no change of its own. This tree was not itself checked."
    sentences = [f"It reverts {each.packet}." for each in account.work if each.kind == "revert"]
    sentences += [f"It revises {each.revises}." for each in account.work if each.revises and each.kind == "work"]
    sentences += [f"{each.packet} was rejected, and a person kept it." for each in account.work if each.kept]
    if account.status == "equivalent":
        is_checked = is_tree_checked(commit, account)
        how = "this very tree was checked" if is_checked else "this tree was not itself checked"
        sentences.append(f"It has the same change as the recorded work, and {how}.")
    elif len(commit.parents) > 1:
        sentences.append(f"It ends the merge whose files {account.packets[0]} brought together.")
    elif account.work[0].tree != commit.tree:
        sentences.append("It is Charter's copy for another branch. These checks ran on the original, not on this tree.")
    elif account.work[0].checked_tree is None:
        sentences.append("No check ran on this tree.")
    for each in account.work:
        if each.is_batched:
            last = (each.checked_tree or "")[:12]
            sentences.append(f"{each.packet} landed in a batch, of which only the last tree, {last}, was checked.")
    return " ".join(sentences) or None


def is_tree_checked(commit: Commit, account: Account) -> bool:
    return any(each.checked_tree == commit.tree for each in account.work)


def _how_altered(account: Account) -> str:
    if account.unknown_packets:
        return f"It claims {some_names(account.unknown_packets)}, for which there is no recorded change."
    if not account.differing_paths:
        return f"It claims {some_names(account.packets)}, but does not bring that change."
    return f"It claims {some_names(account.packets)}, but differs in {some_names(account.differing_paths)}."


def _unsound(work: AuditedWork, *, is_mended: bool) -> Iterator[tuple[Breach, str]]:
    if not work.verified:
        yield "unverified", f"{work.packet} is unverified: {work.unverified_reason}."
    if work.rejected and not (is_mended or work.kept):
        yield "rejected", f"{work.packet} was rejected or cancelled, and this range does not revert or revise it."
    if work.recheck_holds is False and not is_mended:
        yield "recheck_failed", f"The checks of {work.packet} failed when they were run again."
