"""A release audit in words, and as a file for someone who has no Charter: CSV, or one HTML page."""

from collections.abc import Callable, Iterable, Iterator
from html import escape

from charter.analysis.formats import as_csv
from charter.analysis.queries import Column
from charter.audit.release.report import (
    AppliedRule,
    AuditedApproval,
    AuditedCheck,
    AuditedCommit,
    AuditedPullRequest,
    AuditedWork,
    CheckedChange,
    ReleaseAudit,
    Writer,
)
from charter.audit.sentences import HANDED_IN
from charter.events.packets import Proof
from charter.events.requests import ApprovalTally
from charter.findings import PROOF_WORDS
from charter.names import counted, html_page

Fact = tuple[str, str]  # a label and its text

_PARTS = {"added": "Asked by", "edited": "Edited by", "claimed": "Claimed by", "wrote": "Author"}


def headline(audit: ReleaseAudit) -> str:
    kinds = ", ".join(f"{count:,} {status}" for status, count in audit.counts.items() if count)
    text = f"{_scope(audit)} has {counted(len(audit.commits), 'commit')}{f': {kinds}' if kinds else ''}."
    failing = sum(bool(each.problems) for each in audit.commits)
    return f"{text} {failing:,} {'has' if failing == 1 else 'have'} problems." if failing else text


def terms(audit: ReleaseAudit) -> Iterator[Fact]:
    """What was audited, under which flags and rules, and on what evidence."""
    yield "Range", f"after {audit.start}" if audit.start else "from the first commit"
    yield "Range", f"up to {audit.end}"
    if audit.allow_outside:
        yield "Flags", "--allow-outside: a hand-written commit passes, unless it breaks an approval rule"
    else:
        yield "Flags", "no --allow-outside: a hand-written commit fails, unless it was approved"
    if audit.allowed_signers:
        yield "Flags", f"--allowed-signers {audit.allowed_signers}"
    for each in audit.rules:
        start = f"after {each.after[:12]}, " if each.after else ""
        yield from (("Rules", start + text) for text in [*map(_rule, each.rules)] or ["no path needs approval"])
    if verified := audit.verified:
        anchor = f"anchored up to seq {verified.anchored_seq} by {verified.anchor}" if verified.anchor else "no anchor"
        yield "Ledger", f"{audit.ledger} was verified, and is intact: {counted(verified.seq, 'event')}, {anchor}"
        yield "Ledger", f"its last hash is {verified.hash}"
        yield from (("Gaps", gap) for gap in verified.gaps)
    else:
        yield "Ledger", "none: the evidence is signed notes alone"
    yield "Audited", f"{_time(audit.ts)}, by Charter {audit.version}"


def facts(commit: AuditedCommit) -> Iterator[Fact]:
    """An auditor's questions about one commit, with their answers."""
    yield "Author", commit.author
    for work in commit.work:
        yield from _facts_of_work(work)
    if checked := commit.checked:
        yield "Checked", _checked(checked)
        yield from (("Checks", _check(each)) for each in checked.checks)
    yield from (("Approved", _approval(each)) for each in commit.approvals)
    yield from (("Rules", _tally(each)) for each in commit.rules)
    yield from (("Pull request", _pull_request(each)) for each in commit.pull_requests)
    yield "Landed", _landed(commit)
    if commit.remark:
        yield "Remark", commit.remark
    if commit.note_signer:
        yield "Source", f"a note signed by {commit.note_signer}"


def summary(commit: AuditedCommit) -> dict[str, str]:
    """A commit's row in the table, by column."""
    proof = commit.checked.proof if commit.checked else commit.proof
    return {
        "Commit": commit.commit[:12],
        "Status": commit.status,
        "Landed": (commit.landed_at or "")[:10],
        "Packets": " ".join(commit.packets),
        "Checks": _checks_in_short(commit),
        "Proof": PROOF_WORDS[proof] if proof else "",
        "Approved by": ", ".join(commit.approvers),
        "Subject": commit.subject,
    }


def _facts_of_work(work: AuditedWork) -> Iterator[Fact]:
    yield "Packet", work.packet if work.kind == "work" else f"the revert of {work.packet}"
    if work.kind == "work":
        if work.asked_at and not any(each.ts == work.asked_at for each in work.people):
            yield "Asked by", f"no named person, {_time(work.asked_at)}"
        yield from ((_PARTS[each.part], _joined([each.name, _time(each.ts)], ", ")) for each in work.people)
        yield from (("References", each) for each in work.references)
        yield from (("Written by", writer_words(each)) for each in work.written_by)
    yield from (("Checks", _check(each)) for each in work.checks)
    if work.proof:
        yield "Proof", _proof(work.proof)
    yield from (("Approved", _approval(each)) for each in work.approvals)


def _scope(audit: ReleaseAudit) -> str:
    since, until = audit.since and f"since {_time(audit.since)}", audit.until and f"until {_time(audit.until)}"
    return _joined([audit.range, since, until], " ")


def _time(ts: str | None) -> str:
    return f"{ts[:10]} {ts[11:19]} UTC" if ts else ""


def _joined(texts: Iterable[str | None], between: str = "; ") -> str:
    return between.join(dict.fromkeys(filter(None, texts)))


def _rule(rule: AppliedRule) -> str:
    people = ", ".join(rule.people) or "nobody"
    return f"{', '.join(rule.paths)} needs {counted(rule.count, 'signed approval')} from {rule.signers} ({people})"


def _tally(tally: ApprovalTally) -> str:
    text = f"{len(tally.approvers)} of {tally.count} from {tally.signers}, for {', '.join(tally.paths)}"
    return f"{text}. Not counted: {'; '.join(tally.refused)}" if tally.refused else text


def writer_words(writer: Writer) -> str:
    if writer.runner in HANDED_IN:
        return f"whoever handed it in, as {writer.agent}"
    model = f"the model {writer.model}" if writer.model else "an unreported model"
    return f"the agent {writer.agent}, with the runner {writer.runner} and {model}"


def _check(check: AuditedCheck) -> str:
    return f"{'passed' if check.passed else 'failed'}{'' if check.required else ' (optional)'}: {check.command}"


def _checks_in_short(commit: AuditedCommit) -> str:
    if commit.checked:
        return f"charter check: {commit.checked.outcome}{'' if commit.checked.verified else ', unverified'}"
    if not commit.checks:
        return "none" if commit.work else ""
    passed = sum(check.passed for check in commit.checks)
    text = f"{passed} passed" if passed == len(commit.checks) else f"{passed} of {len(commit.checks)} passed"
    if commit.tree_checked:
        return text
    is_batched = commit.status == "exact" and commit.work[0].is_batched
    return f"{text}, on its batch's last tree" if is_batched else f"{text}, on another tree"


def _proof(proof: Proof) -> str:
    return PROOF_WORDS[proof] + ("" if proof == "none" else f" ({proof.replace('_', ' ')})")


def _checked(checked: CheckedChange) -> str:
    verdict = [checked.outcome, "verified" if checked.verified else "unverified", _proof(checked.proof)]
    findings = f"; it found {', '.join(checked.findings)}" if checked.findings else ""
    asked = f"`charter check` against the tree {checked.base_tree[:12]}, by {checked.by}, {_time(checked.ts)}"
    return f"{', '.join(verdict)}{findings}: {asked}"


def _approval(approval: AuditedApproval) -> str:
    text = _joined([approval.by, _time(approval.ts), approval.owner and f"with the key {approval.key}"], ", ")
    return _joined([text, approval.reason], ": ")


def _pull_request(pulled: AuditedPullRequest) -> str:
    state = f"merged by {pulled.merged_by}" if pulled.merged_by else pulled.state
    approvers = f"approved by {', '.join(pulled.approved_by)}" if pulled.approved_by else "no approval on record"
    return f"{pulled.url} ({approvers}; {state}; the forge's word, {_time(pulled.ts)})"


def _landed(commit: AuditedCommit) -> str:
    if commit.landed_at is None:
        return "not yet"
    text = _joined([_time(commit.landed_at), commit.landed_by and f"by {commit.landed_by}"], ", ")
    if landing := next((w.landing for w in commit.work if w.landing and w.landing.ts == commit.landed_at), None):
        return f"{text}, on {landing.branch}"
    is_merged = any(each.ts == commit.landed_at for each in commit.pull_requests)
    return f"{text} (when Charter saw the merge)" if is_merged else f"{text} (the committer's word)"


_CSV: dict[str, Callable[[AuditedCommit], object]] = {
    "commit": lambda commit: commit.commit,
    "status": lambda commit: commit.status,
    "ok": lambda commit: not commit.problems,
    "subject": lambda commit: commit.subject,
    "author": lambda commit: commit.author,
    "packets": lambda commit: " ".join(commit.packets),
    "self_declared_requesters": lambda commit: _joined(commit.requesters),
    "checks": lambda commit: _joined(map(_check, commit.checks)),
    "tree_checked": lambda commit: commit.tree_checked,
    "proof": lambda commit: commit.proof,
    "approvals": lambda commit: _joined(map(_approval, commit.all_approvals)),
    "problems": lambda commit: " ".join(commit.problems),
    "remark": lambda commit: commit.remark,
    "source": lambda commit: commit.source,
    "asked_at": lambda commit: _joined(work.asked_at for work in commit.work),
    "approved_at": lambda commit: _joined(each.ts for each in commit.all_approvals),
    "landed_at": lambda commit: commit.landed_at,
    "landed_by": lambda commit: commit.landed_by,
    "claimed_by": lambda commit: _joined(e.name for work in commit.work for e in work.people if e.part == "claimed"),
    "references": lambda commit: _joined(each for work in commit.work for each in work.references),
    "agents": lambda commit: _joined(f"{e.agent} ({e.runner})" for work in commit.work for e in work.written_by),
    "models": lambda commit: _joined(each.model for work in commit.work for each in work.written_by),
    "pull_requests": lambda commit: _joined(map(_pull_request, commit.pull_requests)),
    "charter_check": lambda commit: commit.checked and _checked(commit.checked),
    "rules": lambda commit: _joined(map(_tally, commit.rules)),
}


def audit_as_csv(audit: ReleaseAudit) -> str:
    """One row for each commit. Each ends with the audit's terms, so that they survive any filter."""
    applied = _joined(f"{label}: {text}" for label, text in terms(audit))
    cells = ([*(value(each) for value in _CSV.values()), applied] for each in audit.commits)
    rows = ([None if cell == "" else cell for cell in row] for row in cells)
    return "".join(as_csv([Column(name, "VARCHAR") for name in [*_CSV, "audit_terms"]], rows))


_MEANINGS = {
    "exact": "Charter made this commit.",
    "equivalent": "It has the same change as recorded work, as after a rebase, or it is a merge that adds nothing.",
    "altered": "It claims a packet, but its change is not that packet's.",
    "outside": "No packet accounts for it.",
    "proven": "A test that the agent did not write fails without the change, and passes with it.",
    "tested": "A test that came with the change does so.",
    "untested": "No test is known to notice the change.",
    "late": "The approval was given after the commit landed.",
    "own work": "The approver asked for the change, claimed it or wrote it. That counts toward no rule.",
    "unsigned": "The approver's name is self-declared. That counts toward no rule.",
}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
.wide { overflow-x: auto; overflow-wrap: normal }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem .4rem 0; border-bottom: 1px solid #8886 }
td:nth-child(3) { white-space: nowrap }
section { border-top: 1px solid #8886; padding-bottom: .8rem; break-inside: avoid }
pre { white-space: pre-wrap; background: #8882; padding: .6rem }
dl { display: grid; grid-template-columns: 6.5rem 1fr; gap: .15rem .8rem }
dt { font-weight: 600 } dd { grid-column: 2; margin: 0 }
.bad { color: light-dark(#b3261e, #ff8a80) } .good { color: light-dark(#146c2e, #7fd99a) }
"""


def audit_as_html(audit: ReleaseAudit) -> str:
    """A page that loads nothing and runs nothing."""
    verdict = '<strong class="good">Passed.</strong>' if audit.ok else '<strong class="bad">Failed.</strong>'
    columns = summary(audit.commits[0]) if audit.commits else ()
    body = f"""<p>{verdict} {escape(headline(audit))}</p>
{_list(terms(audit))}
<h2>Commits</h2>
<div class="wide"><table>
<thead><tr>{"".join(f"<th>{name}</th>" for name in columns)}</tr></thead>
{"".join(map(_row, audit.commits))}</table></div>
<h2>The evidence for each commit</h2>
{"".join(map(_section, audit.commits))}
<h2>What the words mean</h2>
{_list(_MEANINGS.items())}
<h2>What this audit does not prove</h2>
<ul>{"".join(f"<li>{escape(each)}</li>" for each in audit.not_proved)}</ul>"""
    return html_page(f"Audit of {_scope(audit)}", _STYLE, body)


def without_repeats(labelled: Iterable[Fact]) -> Iterator[Fact]:
    """A label that is the same as the one before it becomes empty."""
    last = ""
    for label, text in labelled:
        yield "" if label == last else label, text
        last = label


def _list(labelled: Iterable[Fact]) -> str:
    items = (f"{label and f'<dt>{label}</dt>'}<dd>{escape(text)}</dd>" for label, text in without_repeats(labelled))
    return f"<dl>{''.join(items)}</dl>"


def _row(commit: AuditedCommit) -> str:
    short, status, *others = map(escape, summary(commit).values())
    state = f'<span class="bad">{status}, failed</span>' if commit.problems else f'<span class="good">{status}</span>'
    cells = [f'<a href="#{commit.commit}"><code>{short}</code></a>', state, *others]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _section(commit: AuditedCommit) -> str:
    parts = [f"<h3>{escape(commit.subject)}</h3>"]
    parts += [f'<p class="bad">{escape(each)}</p>' for each in commit.problems]
    parts.append(_list([("Commit", commit.commit), ("Status", commit.status), *facts(commit)]))
    if commit.difference:
        parts.append(f"<details open><summary>How it differs</summary><pre>{escape(commit.difference)}</pre></details>")
    if signed := "\n".join(f"{each.statement}\n{each.signature}" for each in commit.all_approvals if each.signature):
        parts.append(f"<details><summary>What was signed</summary><pre>{escape(signed)}</pre></details>")
    return f'<section id="{commit.commit}">{"".join(parts)}</section>\n'
