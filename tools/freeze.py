"""Write tests/compatibility/format-N for the newest format: a ledger of scripted work, and what commands say of it.

Run it once, when the format is about to be released. A new event type needs a step here, and so should a new field.
"""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import charter
from charter.audit.release.auditing import approve_commit
from charter.cli.app import run
from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import NEWEST_FORMAT, Event, timestamp
from charter.events.ledger import ChangeChecked, LedgerUpgraded, RunnerPaused
from charter.events.packets import PacketLost, PacketReleased, SetupRan
from charter.events.requests import BranchPublished, LandingAbandoned, PullRequestSeen, SecondAttempted, Usage
from charter.events.specs import SpecEdited, SpecRan, SpecTested
from charter.git.repository import open_git
from charter.ledger.core import Ledger

COMPATIBILITY = Path(__file__).parents[1] / "tests/compatibility"


def result(**fields: Any) -> str:
    """A command that prints a result block."""
    return "printf '%s\\n' " + shlex.quote(f"Finished.\n```workresult\n{json.dumps(fields)}\n```")


SETTINGS = f"""\
reviewer = "qa"
[[checks]]
type = "lint"
command = "true"
[agents.qa]
runner = "judge"
[runners.judge]
command = {json.dumps(result(status="done", summary="Reads well.", criteria_met={"Polite": True}))}
"""


def freeze(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists, and a frozen ledger is never written again.")
    with TemporaryDirectory(prefix="example-", dir="/tmp") as name, as_nobody_in_particular(scratch := Path(name)):
        project, copy = scratch / "project", scratch / "copy"
        with new_project(project) as ledger:
            write_specs(ledger)
            packet = run_packets(ledger)
            steer_packets(ledger)
            review_work(ledger)
            approve_by_rule(ledger)
            use_hidden_tests(ledger)
            collect_garbage(ledger)
            append_rare_events(ledger, packet)
            directory = ledger.location.directory
        lose_the_last_line(project, directory)

        # The commands see what the test will see: the log and its blobs, with no repository and no cache.
        copy_ledger(directory, copy / ".charter")
        (copy / "charter.toml").write_text(SETTINGS)
        require_every_type(copy)
        expected = [[args, output_of(copy, args)] for args in commands(copy, packet)]
        copy_ledger(directory, folder / "ledger")
    (folder / "charter.toml").write_text(SETTINGS)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


@contextmanager
def as_nobody_in_particular(home: Path) -> Iterator[None]:
    """The ledger is published, so it gets no name, path or setting of this machine."""
    (home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}
    (home / "venv").symlink_to(sys.prefix)  # a prompt names the `charter` that is beside Python
    system, _, *rest = os.uname()
    with (
        patch.dict(os.environ, environment, clear=True),
        patch("sys.executable", str(home / "venv/bin" / Path(sys.executable).name)),
        patch("os.uname", return_value=os.uname_result((system, "example", *rest))),
        patch("socket.gethostname", return_value="example"),
        patch("pwd.getpwuid", **{"return_value.pw_name": "dev", "return_value.pw_dir": str(home)}),
    ):
        yield


def new_project(project: Path) -> Ledger:
    (project / "spec").mkdir(parents=True)
    (project / "charter.toml").write_text(SETTINGS)
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main", project], check=True)
    return charter.init(project)


def write_specs(ledger: Ledger) -> None:
    folder = ledger.root / "spec"
    for name in ("kept", "moved", "gone"):
        (folder / f"{name}.md").write_text(f"# {name.title()}\n\nThis document is {name}.\n")
    charter.spec_accept(ledger)
    (folder / "kept.md").write_text("# Kept\n\nThis document is kept, and reworded.\n")
    charter.spec_acknowledge(ledger, "kept", reason="only the wording")
    (folder / "moved.md").rename(folder / "renamed.md")
    (folder / "gone.md").unlink()
    (folder / "new.md").write_text("# New\n\nGreet the user.\n")
    charter.spec_sync(ledger)
    subprocess.run(["sh", "-c", "git add --all && git commit --quiet --message Start"], cwd=ledger.root, check=True)


def run_packets(ledger: Ledger) -> str:
    """Returns a packet that failed once, was reviewed, landed, and handed on a packet with a held command."""
    packet = charter.spec_plan(ledger).steps[0].packet
    assert packet
    charter.edit(ledger, packet, test_command="test -f second", success_criteria=["Polite"])
    done = result(status="done", follow_up_packets=[{"instruction": "Check the greeting", "test_command": "ls"}])
    agent = f"if [ -f first ]; then touch second; {done}; else touch first; fi"
    second = charter.add(ledger, "Look it over", after=[packet], expected_output={"type": "report"})
    charter.run(ledger, [packet, second], agent_command=agent, worktree=True)
    charter.recheck(ledger, packet)
    charter.approve(ledger, [packet, *ledger.read(lambda state: state.children(packet))])
    return packet


def steer_packets(ledger: Ledger) -> None:
    packet = charter.add(ledger, "Choose a colour")
    charter.run(ledger, packet, agent_command=result(status="blocked", summary="Which one?"), worktree=True)
    charter.retry(ledger, packet, note="Blue.")
    charter.redact(ledger, containing="Which one?", reason="an example")
    request = charter.claim(ledger, packet)
    charter.report(ledger, request=request.id, status="failed", message="There is no blue.")
    charter.cancel(ledger, packet, reason="not needed")


def review_work(ledger: Ledger) -> None:
    packet = charter.add(ledger, "Say goodbye")
    charter.run(ledger, packet, agent_command="echo Bye > goodbye", worktree=True)
    charter.cancel(ledger, charter.revise(ledger, packet, comments=["goodbye:1:Too short"]))
    charter.cancel(ledger, packet, reason="abrupt", keep=True)
    charter.land(ledger, packet, into="taken")


def approve_by_rule(ledger: Ledger) -> None:
    """On a branch of its own, so that the rule holds no other packet."""
    key = ledger.root.parent / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    git, rule = open_git(ledger.location), '[[approvals]]\npaths = ["ruled"]\n'
    files = {
        "charter.toml": SETTINGS + rule,
        "allowed_signers": f"signer@example.com {key.with_suffix('.pub').read_text()}",
    }
    blobs = {path: git.text("hash-object", "-w", "--stdin", stdin=text.encode()) for path, text in files.items()}
    tree = git.overlay("HEAD", [(path, f"100644 {blob}") for path, blob in blobs.items()])
    git.run("branch", "ruled", git.commit(tree, ["HEAD"], "Add a rule"))
    packet = charter.add(ledger, "Change a file that needs approval")
    charter.run(ledger, packet, agent_command="touch ruled", into="ruled")
    charter.approve(ledger, packet, sign_with=key)
    approve_commit(ledger, "ruled~", reason="read after the fact", sign_with=key)


def use_hidden_tests(ledger: Ledger) -> None:
    """With a required proof, and an exclusive check that reports its tests."""
    hidden = ledger.root.parent / "hidden"
    hidden.mkdir()
    test = "import unittest\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n        import greeting\n"
    (hidden / "test_greeting.py").write_text(test)
    check = {"type": "test", "command": "python3 -B -m unittest", "exclusive": True}
    packet = charter.add(ledger, "Add a module", verification_spec=[check], hidden=hidden, prove="require")
    charter.run(ledger, packet, agent_command="echo 'word = 1' > greeting.py", worktree=True)


def collect_garbage(ledger: Ledger) -> None:
    packet = charter.add(ledger, "Try something", test_command="false")
    charter.run(ledger, packet, agent_command="touch attempt", worktree=True)
    charter.cancel(ledger, packet)
    charter.gc(ledger, packet, yes=True)


def append_rare_events(ledger: Ledger, packet: str) -> None:
    """Events that only a crash, a race, a rate limit or a forge brings about."""
    done = ledger.read(lambda state: state.packet(packet))
    assert done.request and done.commit
    base, tree = (
        open_git(ledger.location).text("rev-parse", f"{done.commit}~^{{tree}}", f"{done.commit}^{{tree}}").split()
    )
    events: list[Event] = [
        RunnerPaused(run="run-00000000", runner="claude", until=timestamp(), reason="a rate limit"),
        PacketReleased(packet=packet, reason="its run died", crashes=1),
        LandingAbandoned(packet=packet, request=done.request, reason="the target moved"),
        BranchPublished(packet=packet, request=done.request, branch="charter/example", commit=done.commit),
        PullRequestSeen(packet=packet, branch="charter/example", url="https://example.com/1", number=1, state="open"),
        PacketLost(packet=packet, reason="charter/landed no longer has its work"),
        SpecEdited(spec="kept", packet=packet, removed_sections=("old",)),
        SpecTested(spec="kept", version="0" * 64, text_blob=ledger.put("# Kept\n"), sections=()),
        SpecRan(tree=tree, commit=done.commit, checks=()),
        SetupRan(packet=packet, duration_ms=1200, passed=True),
        SecondAttempted(
            packet=packet,
            request=done.request,
            agent="second",
            runner="judge",
            base_tree=base,
            prompt_blob=ledger.put("Solve it by yourself."),
            output_blob=ledger.put("I could not."),
            duration_ms=3400,
            usage=Usage(),
        ),
        ChangeChecked(base_tree=base, tree=tree, commit=done.commit, outcome="pass", verified=True, proof="none"),
        LedgerUpgraded(format=NEWEST_FORMAT),
    ]
    ledger.transact(lambda state: events, actor="charter")
    charter.add(ledger, "This packet's line gets lost")


def lose_the_last_line(project: Path, directory: Path) -> None:
    segment = max((directory / "events").iterdir())
    segment.write_bytes(b"".join(segment.read_bytes().splitlines(keepends=True)[:-1]))
    with charter.open(project) as ledger:
        charter.accept_loss(ledger, "a lost line")


def copy_ledger(source: Path, target: Path) -> None:
    for name in ("events", "blobs"):
        shutil.copytree(source / name, target / name)
    shutil.copy(source / "head", target)


def require_every_type(project: Path) -> None:
    written = {row["type"] for row in output_of(project, ["sql", "select distinct type from events"])}
    if missing := EVENT_TYPES.keys() - written:
        sys.exit(f"No step in tools/freeze.py writes {', '.join(sorted(missing))}.")


def commands(project: Path, packet: str) -> list[list[str]]:
    with charter.open(project) as ledger:
        request, middle = charter.get_request(ledger, packet).id, ledger.position().seq // 2
    return [
        ["work", "--all"],
        ["requests"],
        ["queue", "--at", str(middle)],
        ["show", packet, "--diff"],
        ["show", request],
        ["replay"],
        ["verify"],
        ["sql", "select id, path, version from specs order by 1"],
        ["sql", "select type, count(*) as n from events group by 1 order by 1"],
    ]


def output_of(project: Path, args: list[str]) -> Any:
    printed = io.BytesIO()
    with chdir(project), redirect_stdout(io.TextIOWrapper(printed, encoding="utf-8")):
        if run([*args, "--json"]) != 0:
            sys.exit(f"`charter {args[0]}` failed: {printed.getvalue().decode()}")
        return json.loads(printed.getvalue())


if __name__ == "__main__":
    freeze(COMPATIBILITY / f"format-{NEWEST_FORMAT}")
