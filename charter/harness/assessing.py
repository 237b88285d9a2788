"""Asking the judge about a packet's work, and putting each run and each tree into the log as it comes."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import CheckPurpose, CheckRan
from charter.events.work import PinnedSettings
from charter.findings import Finding, Linked, NoProof, Noticed, Objection, Opinion, obstacles, of_kind
from charter.git.contents import TreeFiles, store_blob
from charter.git.kept import keep_trees
from charter.git.repository import ChangedPath
from charter.harness.context import Job, as_recorded, known_flaky, origin_of
from charter.harness.questions import (
    LeftBehind,
    about_the_edits,
    about_the_packet,
    approvals,
    confirmed_tests,
    with_review,
)
from charter.harness.requirements import edits_to_spec, with_requirements
from charter.harness.runners import RunnerPool
from charter.harness.second_opinion import lack_of_second, second_for, stored_opinion
from charter.harness.workspace import Edits, Workspace
from charter.judge.answers import Ran
from charter.judge.change import EVERYTHING, Change, Leave, Policy, Question
from charter.judge.checks import Checks, HiddenFile
from charter.judge.files.roles import is_test_file, last_match
from charter.judge.files.values import TestKey
from charter.judge.gates.hidden_tests import result_with_hidden
from charter.judge.gates.shortcuts import new_secrets
from charter.judge.ignored import LentFiles
from charter.judge.judging import Verdict, judge
from charter.judge.languages import language_of
from charter.judge.trees import Listener
from charter.location import CONFIG_NAME
from charter.names import printable, some_names
from charter.packets.hidden import hidden_origin, read_hidden
from charter.process.launcher import Ended
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.evidence import Evidence
from charter.rules.outcome import Conflict, Outcome, outcome, prove_mode
from charter.rules.threads import work_so_far
from charter.specs.attach import outdated_pins

# These cost runs, and are about the packet alone. Once it has passed them, another base does not ask them again.
ASKED_ONCE: frozenset[Question] = frozenset({"originals", "requirements", "proof", "second_opinion"})


class Finished(Struct, kw_only=True, frozen=True):
    """An attempt's work as its agent left it, with all that it is judged by. The packet is VERIFYING."""

    job: Job
    packet: PacketState
    workspace: Workspace
    runners: RunnerPool
    edits: Edits
    evidence: Evidence
    policy: Policy
    lent: LentFiles | None
    ignored: LentFiles | None
    could_read_hidden: bool

    @property
    def change(self) -> Change:
        return Change(self.job.run.repository, self.edits.base_tree, self.edits.tree)

    @property
    def has_exclusive_check(self) -> bool:
        return any(check.exclusive for check in self.policy.checks) and any(
            check.exclusive for check in self.change.checks(self.policy)
        )

    def on_top_of(self, base_tree: str, commit: str | None = None) -> Edits:
        """With no commit, that tree is work which has yet to land."""
        git, edits = self.workspace.git, self.edits
        assert edits.base_commit
        commit = commit or git.commit(base_tree, [edits.base_commit], "Work that is ahead in the merge train")
        return edits.onto(git, base_tree, commit)


class Assessment(Struct, frozen=True):
    """`edits` is the work as it was judged. `hidden_runs` are its checks with the hidden tests, if those may land."""

    edits: Edits
    evidence: Evidence
    outcome: Outcome
    hidden_runs: tuple[Ran, ...] = ()

    def with_finding(self, work: Finished, finding: Finding) -> "Assessment":
        evidence = replace(self.evidence, findings=(*self.evidence.findings, finding))
        return Assessment(self.edits, evidence, outcome(work.packet, evidence))


def finished_work(job: Job, workspace: Workspace, runners: RunnerPool, evidence: Evidence) -> Finished:
    ledger, packet, request = job.ledger, job.packet(), job.request()
    assert request.recorded
    work, settings, edits = packet.work, packet.policy or PinnedSettings(), Edits.of(request.recorded)
    policy = Policy(
        checks=(*work.checks(), *settings.checks),
        asks=EVERYTHING - {"proof"} if prove_mode(packet) == "off" else EVERYTHING,
        every_check=packet.split,  # it answers for its children's files too
        leave=Leave(protected=(*settings.protected, *work.protected), may_change=work.may_change),
        own_rules=tuple(pin.path for pin in request.planned.pins),
        hidden=read_hidden(ledger, work.hidden_blob) if work.hidden_blob else {},
        second=second_for(job, packet, workspace),
        flaky=known_flaky(ledger),
        secrets_in=ledger.masker.secrets_in,
    )
    policy = replace(policy, leave=_with_tests_of_thread(job, workspace, packet, policy))
    change = Change(job.run.repository, edits.base_tree, edits.tree)
    policy = with_requirements(ledger, policy, request.planned.pins, change)
    approved = _approved_trees(workspace, packet, edits.base_tree)
    since = [Change(job.run.repository, each, edits.tree) for each in approved]
    is_approved = evidence.by_hand or (bool(since) and all(_is_still_approved(each, policy) for each in since))
    for edited, hold in edits_to_spec(ledger, packet.id, change):
        job.record(edited)
        evidence = _with(evidence, hold) if hold and not is_approved else evidence
    was_seen = evidence.by_hand or approved == {edits.tree}
    lent, ignored = workspace.ignored_files()
    could_read_hidden = bool(policy.hidden) and _has_joined_earlier_work(job, workspace, packet, policy.hidden)
    if work.hidden_blob and not could_read_hidden:
        evidence = replace(
            evidence, hidden_by_sandbox=bool(request.started and request.started.sandbox not in (None, "off"))
        )
    return Finished(
        job=job,
        packet=packet,
        workspace=workspace,
        runners=runners,
        edits=replace(edits, idle=edits.idle or edits.tree == edits.base_tree),
        evidence=replace(evidence, is_approved=was_seen),
        policy=replace(policy, approval=("whole" if was_seen else "edits_to_tests") if is_approved else None),
        lent=lent,
        ignored=ignored,
        could_read_hidden=could_read_hidden,
    )


def assess(
    work: Finished,
    edits: Edits,
    *,
    batch: Verdict | None = None,
    earlier: Assessment | None = None,
    guard: Callable[[], None] = lambda: None,
) -> Assessment:
    """Judge the work as `edits` has it. `batch` has the runs that it shares, and `earlier` passed on another base."""
    recorder = _Recorder(work, guard, edits)
    recorder.show(edits.tree, afresh=True)
    evidence = _with(work.evidence, *about_the_edits(work.evidence, work.edits, edits, work.job.request()))
    hidden_runs: tuple[Ran, ...] = ()
    if not any(isinstance(each, Conflict | LeftBehind) for each in evidence.findings):
        policy = _policy_for(work, batch, earlier)
        with _checks_for(work, recorder, edits) as checks:
            if batch:
                checks.take_as_given(batch.change.tree, batch.runs)
            verdict = judge(_change_of(work, edits, batch), policy, checks)
            if policy.hidden and not verdict.obstacles:
                hidden_runs = _runs_if_hidden_tests_may_land(work, verdict.change, policy, checks)
        recorder.show_verdict(verdict)
        edits, evidence = recorder.edits, _with_verdict(work, evidence, verdict, earlier)
        evidence = _with(evidence, *about_the_packet(work.packet, evidence))
        if not of_kind(Objection, evidence.findings):
            evidence = _with(evidence, *approvals(work.job, work.workspace, edits, policy.hidden))
        if not obstacles(evidence.findings):
            evidence = with_review(work.job, work.runners, evidence, earlier.evidence.review if earlier else None)
    adds_hidden = hidden_runs and _adds_files(work.job.run.repository.files(edits.tree), work.policy.hidden)
    evidence = replace(
        evidence,
        tree=edits.tree,
        must_land=edits.base_commit is not None and (edits.tree != edits.base_tree or bool(adds_hidden)),
        outdated_specs=tuple(outdated_pins(work.job.ledger, work.job.request().planned.pins)),
    )
    return Assessment(edits, evidence, outcome(work.packet, evidence), hidden_runs)


def assess_together(works: Sequence[Finished], stacked: Sequence[Edits], guard: Callable[[], None]) -> Verdict:
    """Run every check of a batch's packets once, on the last one's tree."""
    last, top, repository = works[-1], stacked[-1], works[-1].job.run.repository
    parts = tuple(Change(repository, edits.base_tree, edits.tree) for edits in stacked)
    policy = Policy(
        checks=tuple(check for work in works for check in work.policy.checks),
        asks=frozenset({"results", "tests_kept"}),
        purpose="batch",
        leave=Leave(protected=last.policy.leave.protected),
        flaky=last.policy.flaky,
    )
    with _checks_for(last, _Recorder(last, guard, top), top) as checks:
        checks.minutes = max(work.packet.work.timeout_minutes for work in works)
        return judge(Change(repository, stacked[0].base_tree, top.tree, parts=parts), policy, checks)


def with_hidden_tests(work: Finished, assessed: Assessment) -> Assessment:
    """Hidden tests join work that is about to land. The runs with them were on this very tree, so they judge it."""
    if not assessed.hidden_runs:
        return assessed
    job, git = work.job, work.workspace.git
    entries = [
        (path, f"{'100755' if file.is_executable else '100644'} {store_blob(git, file.content, path)}")
        for path, file in work.policy.hidden.items()
    ]
    edits = replace(assessed.edits, tree=git.overlay(assessed.edits.tree, entries))
    runs = tuple(as_recorded(job.ledger, ran, work.packet.work) for ran in assessed.hidden_runs)
    checked = (CheckRan(**job.ids, tree=edits.tree, purpose="verdict", check=run) for run in runs)
    job.record(work.workspace.record(job.request_id, edits), *checked)
    files = tuple(map(printable, git.changed_paths(edits.base_tree, edits.tree)))
    evidence = replace(assessed.evidence, tree=edits.tree, files=files, checks=runs)
    return Assessment(edits, evidence, outcome(work.packet, evidence))


class _Recorder(Listener):
    """A verdict's runs follow their tree in the log, so a tree that the checks changed is recorded before they are."""

    def __init__(self, work: Finished, guard: Callable[[], None], edits: Edits) -> None:
        self.edits = edits
        self._work, self._job, self._guard = work, work.job, guard

    def guard(self) -> None:
        self._guard()
        self._job.guard()

    def step(self, text: str) -> None:
        self._job.step(text)

    def setup_ran(self, ended: Ended) -> None:
        self._job.setup_ran(ended)

    def check_ran(self, tree: str, purpose: CheckPurpose, ran: Ran) -> None:
        if purpose == "verdict" and tree != self.edits.tree:
            self.show(tree)
        keep_trees(self._work.workspace.git, tree)
        run = as_recorded(self._job.ledger, ran, self._work.packet.work)
        self._job.record(CheckRan(**self._job.ids, tree=tree, purpose=purpose, check=run))

    def show(self, tree: str, *, afresh: bool = False) -> None:
        self.edits, request = replace(self.edits, tree=tree), self._job.request()
        assert request.recorded
        if (request.recorded.base_tree, request.recorded.tree) != (self.edits.base_tree, tree) or (
            afresh and request.checks
        ):
            self._job.record(self._work.workspace.record(self._job.request_id, self.edits))

    def show_verdict(self, verdict: Verdict) -> None:
        """In a batch, its record gets a copy of each shared run, so that its receipt stands alone."""
        job, change = self._job, verdict.change
        self.show(change.tree)
        if not job.request().checks:
            tries = [each for ran in verdict.runs for each in (*ran.earlier_tries, ran)]
            runs = [as_recorded(job.ledger, each, self._work.packet.work) for each in tries]
            tree, for_tree = change.checked_tree, change.tree if change.batch else None
            job.record(
                *(CheckRan(**job.ids, tree=tree, for_tree=for_tree, purpose="verdict", check=run) for run in runs)
            )


def _checks_for(work: Finished, recorder: _Recorder, edits: Edits) -> Checks:
    parent = edits.base_commit or work.workspace.git.resolve("HEAD")
    checks = Checks(work.job.run.machine, recorder, parent=parent, lent=work.lent)
    checks.minutes = work.packet.work.timeout_minutes
    return checks


def _policy_for(work: Finished, batch: Verdict | None, earlier: Assessment | None) -> Policy:
    policy = replace(work.policy, asks=work.policy.asks - ASKED_ONCE) if earlier else work.policy
    return replace(policy, asks=policy.asks - {"mending", "tests_kept"}, purpose="batch") if batch else policy


def _change_of(work: Finished, edits: Edits, batch: Verdict | None) -> Change:
    """A held edit stays held, however it reaches the next packet: in the checkout, or through a divided one's child."""
    inherited = [*work.workspace.inherited(), *_edits_of_children(work)]
    trusted = work.workspace.git.overlay(edits.base_tree, ((edit.path, edit.old) for _, edit in inherited))
    return Change(
        work.job.run.repository,
        edits.base_tree,
        edits.tree,
        ignored=work.ignored,
        trusted_tree=trusted if inherited else None,
        authors={edit.path: packet for packet, edit in inherited},
        batch=(batch.change.base_tree, batch.change.tree) if batch else None,
    )


def _with(evidence: Evidence, *findings: Finding) -> Evidence:
    return replace(evidence, findings=(*evidence.findings, *findings))


def _with_verdict(work: Finished, evidence: Evidence, verdict: Verdict, earlier: Assessment | None) -> Evidence:
    change, ledger = verdict.change, work.job.ledger
    split = change.split(work.policy) if change.paths else None
    carried = (
        [each for each in earlier.evidence.findings if isinstance(each, Noticed | NoProof | Opinion | Linked)]
        if earlier
        else []
    )
    notes = carried or [*lack_of_second(work.packet), *([] if "proof" in work.policy.asks else [NoProof("off")])]
    found = [stored_opinion(ledger, _as_given(each) if work.could_read_hidden else each) for each in verdict.findings]
    passed = [test for ran in verdict.runs for test in ran.tests_that("passed")]
    return replace(
        evidence,
        findings=(*evidence.findings, *found, *notes),
        files=tuple(map(printable, change.paths)),
        changed=evidence.changed and _has_something_left(work, change),
        checks=tuple(replace(ran.run, origin=origin_of(ran.check, work.packet.work)) for ran in verdict.runs),
        checked_tree=change.checked_tree if change.batch else None,
        sandbox=work.job.run.machine.launcher.sandbox if verdict.runs else None,
        criteria_tests=confirmed_tests(evidence.report.criteria_tests, passed),
        changes_code=bool(split and split.code_changed and any(map(language_of, change.paths))),
        documents_only=bool(split and split.documents_only),
        allowed_changes=tuple(split.allowed_changes) if split else (),
    )


def _has_something_left(work: Finished, change: Change) -> bool:
    """False if the checks undid all that its agent wrote, or if the base has that already."""
    own = change.repository.changed_paths(work.edits.base_tree, work.edits.tree)
    has_moved_files = change.paths and change.base_tree != work.edits.base_tree
    return not own or bool(has_moved_files) or not set(own).isdisjoint(change.paths)


def _approved_trees(workspace: Workspace, packet: PacketState, base_tree: str) -> set[str]:
    """The tree that a person approved, and that change on this base. Only the latter has the tests that came since."""
    if not (tree := packet.approved_tree):
        return set()
    before = packet.approved_base or base_tree
    workspace.obtain(before, tree)
    if not workspace.git.has_trees(before, tree):
        return set()
    return {tree, workspace.git.transplant(before, tree, base_tree)[0]}


def _is_still_approved(since: Change, policy: Policy) -> bool:
    """Whether a person vouches for what the work does to its tests and rules. Later edits to source leave that so."""
    split = since.split(policy)
    touches_rules = not {CONFIG_NAME, *policy.own_rules}.isdisjoint(since.paths)
    is_suspect = split.protected_changed or split.suppressions or split.shortcuts or split.unlinked
    return not (touches_rules or is_suspect or new_secrets(since, policy.secrets_in))


def _runs_if_hidden_tests_may_land(work: Finished, change: Change, policy: Policy, checks: Checks) -> tuple[Ran, ...]:
    """They never replace a file that has changed since they were stored, and never make a check fail."""
    replaces, base = hidden_origin(work.job.ledger, work.packet.work.hidden_blob or "").replaces, change.old
    newer = [
        path
        for path, file in policy.hidden.items()
        if path in base.entries and base.entries[path].name != replaces.get(path) and base.read(path) != file.content
    ]
    runs = tuple(result_with_hidden(change, policy, checks, each) for each in change.required_checks(policy))
    reasons = [f"`{ran.check.command[:200]}` fails with them" for ran in runs if not ran.passed]
    reasons += [f"{some_names(newer)} changed after they were stored"] if newer else []
    if reasons:
        work.job.run.warn_once(f"The hidden tests of {work.packet.id} pass, but do not join its work: {reasons[0]}.")
    return () if reasons else runs


def _has_joined_earlier_work(
    job: Job, workspace: Workspace, packet: PacketState, hidden: Mapping[str, HiddenFile]
) -> bool:
    """Hidden tests join work that is about to land, so an agent that does that work again can read them."""
    earlier = [each for each in packet.requests if each != job.request_id]
    trees = job.ledger.read(lambda state: [last.tree for each in earlier if (last := state.request(each).recorded)])
    workspace.obtain(*trees)
    present = filter(workspace.git.has_trees, trees)
    return any(not _adds_files(job.run.repository.files(tree), hidden) for tree in present)


def _as_given(finding: Finding) -> Finding:
    is_by_hidden_test = isinstance(finding, Noticed) and finding.proof == "hidden_test"
    return replace(finding, proof="given_test") if is_by_hidden_test else finding


def _adds_files(tree: TreeFiles, hidden: Mapping[str, HiddenFile]) -> bool:
    return any(file.content != tree.read(path) for path, file in hidden.items())


def _edits_of_children(work: Finished) -> Iterator[tuple[str, ChangedPath]]:
    def descendants(state: State) -> list[tuple[int, str, str, str]]:
        family = [work.packet] if work.packet.split else []
        for member in family:
            family += state.packets(Selection(parent=member.id))
        lasts = [(each, state.request(each.worked).recorded) for each in family[1:] if each.settled and each.worked]
        return [
            (last.seq, each.id, last.base_tree, last.tree) for each, last in lasts if last and not each.approved_tree
        ]

    for _, child, before, after in sorted(work.job.ledger.read(descendants), reverse=True):
        work.workspace.obtain(before, after)
        if work.workspace.git.has_trees(before, after):  # else its edits never left another host's checkout
            yield from ((child, edit) for edit in work.workspace.git.changes(before, after))


def _with_tests_of_thread(job: Job, workspace: Workspace, revision: PacketState, policy: Policy) -> Leave:
    """A revision may change the tests that its own thread added. Hidden tests joined those, but a person wrote them."""
    free, files, ledger = set[TestKey](), dict[str, str](), job.ledger
    worked = ledger.read(
        lambda state: [
            (each, state.request(each.worked).recorded) for each in work_so_far(state, revision) if each.worked
        ]
    )
    for packet, recorded in worked:
        blob = packet.work.hidden_blob
        if recorded is None or (blob and not ledger.log.blobs.find(blob)):
            continue
        workspace.obtain(recorded.base_tree, recorded.tree)
        if not workspace.git.has_trees(recorded.base_tree, recorded.tree):
            continue  # work whose trees are gone, or never left another host's checkout, grants nothing
        change, hidden = (
            Change(job.run.repository, recorded.base_tree, recorded.tree),
            read_hidden(ledger, blob) if blob else {},
        )
        tests = [
            each
            for each in change.split(policy).tests
            if each.path not in hidden and not last_match(each.path, policy.leave.protected)
        ]
        free |= {
            each.key
            for each in tests
            if each.name is not None and (each.kind == "added" or (each.kind == "moved" and each.old_key in free))
        }
        for path in {each.path for each in tests if each.name is not None or language_of(each.path) is None}:
            before, after = change.old.entries.get(path), change.new.entries.get(path)
            if after and is_test_file(path) and (before is None or before.name == files.get(path)):
                files[path] = after.name
    return replace(policy.leave, free_tests=frozenset(free), free_files=files)
