"""A release audit as a file for someone who has no Charter: CSV, or one HTML page."""

from collections.abc import Iterable
from html import escape

from charter.analysis.formats import as_csv
from charter.analysis.queries import Column
from charter.audit.release.report import AuditedCheck, AuditedCommit, ReleaseAudit
from charter.audit.sentences import counted

_MEANINGS = {
    "exact": "Charter made this commit.",
    "equivalent": "It has the same change as recorded work, as after a rebase, or it is a merge that adds nothing.",
    "altered": "It claims a packet, but its change is not that packet's.",
    "outside": "No packet accounts for it.",
}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 84rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; overflow-wrap: break-word }
tbody { border-top: 1px solid #8886 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8882; padding: .6rem }
td p { margin: 0 0 .3rem } .long { overflow-wrap: anywhere } .short { white-space: nowrap }
dt { font-weight: 600 } dd { margin: 0 0 .4rem }
.bad { color: light-dark(#b3261e, #ff8a80) } .good { color: light-dark(#146c2e, #7fd99a) }
"""


def headline(audit: ReleaseAudit) -> str:
    kinds = ", ".join(f"{count:,} {status}" for status, count in audit.counts.items() if count)
    text = f"{audit.range} has {counted(len(audit.commits), 'commit')}{f': {kinds}' if kinds else ''}."
    failing = sum(bool(each.problems) for each in audit.commits)
    return f"{text} {failing:,} {'has' if failing == 1 else 'have'} problems." if failing else text


def audit_as_csv(audit: ReleaseAudit) -> str:
    """One row for each commit."""
    names = (
        "commit status ok subject author packets self_declared_requesters checks tree_checked proof approvals "
        "problems remark source"
    )
    rows = (
        [
            each.commit,
            each.status,
            not each.problems,
            each.subject,
            each.author,
            " ".join(each.packets) or None,
            "; ".join(each.requesters) or None,
            "; ".join(map(_check, each.checks)) or None,
            each.tree_checked,
            each.proof,
            "; ".join(each.approvers) or None,
            " ".join(each.problems) or None,
            each.remark,
            each.source,
        ]
        for each in audit.commits
    )
    return "".join(as_csv([Column(name, "VARCHAR") for name in names.split()], rows))


def audit_as_html(audit: ReleaseAudit) -> str:
    """A page that loads nothing and runs nothing."""
    title = escape(f"Audit of {audit.range}")
    verdict = '<strong class="good">Passed.</strong>' if audit.ok else '<strong class="bad">Failed.</strong>'
    evidence = f"the ledger {audit.ledger}" if audit.ledger else "signed notes alone"
    span = f"From {audit.start or 'the first commit'} to {audit.end}. The evidence is {evidence}."
    columns = ("Commit", "Status", "Subject", "Packets", "Requester (self-declared)", "Checks", "Proof", "Approvals")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
<p>{verdict} {escape(headline(audit))}</p>
<p class="long">{escape(span)}</p>
<table>
<thead><tr>{"".join(f"<th>{name}</th>" for name in columns)}</tr></thead>
{"".join(map(_rows, audit.commits))}</table>
<h2>What the statuses mean</h2>
<dl>{"".join(f"<dt>{status}</dt><dd>{escape(meaning)}</dd>" for status, meaning in _MEANINGS.items())}</dl>
<h2>What this audit does not prove</h2>
<ul>{"".join(f"<li>{escape(each)}</li>" for each in audit.not_proved)}</ul>
</html>
"""


def _rows(commit: AuditedCommit) -> str:
    cells = [
        f'<td><code title="{commit.commit}">{commit.commit[:12]}</code></td>',
        f'<td class="{"bad" if commit.problems else "good"}">{commit.status}</td>',
        f"<td>{_paragraphs([commit.subject])}<small>{escape(commit.author)}</small></td>",
        f'<td class="short">{_paragraphs(commit.packets)}</td>',
        f"<td>{_paragraphs(commit.requesters)}</td>",
        f"<td>{_paragraphs(map(_check, commit.checks))}</td>",
        f'<td class="short">{(commit.proof or "").replace("_", " ")}</td>',
        f'<td class="long">{_paragraphs(commit.approvers)}</td>',
    ]
    vouched = commit.note_signer and f"From a note signed by {commit.note_signer}."
    details = "".join(f'<p class="bad">{escape(each)}</p>' for each in commit.problems)
    details += _paragraphs(filter(None, [commit.remark, vouched]))
    if commit.difference:
        details += f"<details open><summary>How it differs</summary><pre>{escape(commit.difference)}</pre></details>"
    second_row = f'<tr><td></td><td colspan="7">{details}</td></tr>' if details else ""
    return f"<tbody><tr>{''.join(cells)}</tr>{second_row}</tbody>\n"


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _check(check: AuditedCheck) -> str:
    return f"{'passed' if check.passed else 'failed'}{'' if check.required else ' (optional)'}: {check.command}"
