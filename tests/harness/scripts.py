"""Shell one-liners that stand in for agents, and ways to look at what they left."""

import json
import shlex

import psutil

import charter
from tests.support import wait_until

DONE = "charter report --status done --message finished"
OBEY = "sed -n '/^## Instruction$/{n;n;p;q;}' | sh"  # for packets whose instruction is the script that does it


def block(**result):
    """A command that prints a result block."""
    return "printf '%s\\n' " + shlex.quote(f"Finished.\n```workresult\n{json.dumps(result)}\n```")


def settings(sandbox="off", **worktree):
    """A charter.toml to commit, with these keys under [worktree]."""
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in worktree.items() if value is not None)
    return {"charter.toml": f'[sandbox]\nmode = "{sandbox}"\n[worktree]\n{keys}'}


def wait_for_each_other(folder, agents):
    """A command that ends once so many agents have started it."""
    count = f"$(ls {folder} | grep -c ^arrived-)"
    return f"touch {folder}/arrived-$CHARTER_PACKET_ID; until test {count} -ge {agents}; do sleep 0.05; done"


def execute(repo, command, *args, **options):
    """The installed command, with a shell script as its agent."""
    return repo.run("agent", *args, "--exec", "--agent-command", command, **options)


def launch(repo, command, *args, **options):
    return repo.start("agent", *args, "--exec", "--agent-command", command, **options)


def run(repo, command, *packets, **options):
    """The same in this process, which is quicker."""
    return charter.run(repo.ledger, packets, agent_command=command, **options)


def requests_of(repo, packet):
    return [charter.get_request(repo.ledger, each) for each in repo.packet(packet).requests]


def phases_of(repo, packet):
    return [entry.phase for entry in repo.packet(packet).phase_history]


def landed(repo):
    return repo.git("ls-tree", "-r", "--name-only", "charter/landed").split()


def pids_in(path, count=1):
    """Waits for scripts to append their process ids to a file."""
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return [int(word) for word in path.read_text().split()]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def finish(process):
    stdout, stderr = process.communicate(timeout=60)
    assert "Traceback" not in stderr, stderr
    return process.returncode, stdout + stderr
