"""A tmux window for each running agent. The run keeps the process, so closing a window harms nothing."""

import shutil
import subprocess
import threading

from charter.events.errors import CharterError
from charter.harness.agent.prompt import charter_program
from charter.harness.context import Job

SESSION = "charter"

_one_at_a_time = threading.Lock()


def require_tmux() -> None:
    if not shutil.which("tmux"):
        raise CharterError(
            "tmux is not installed.", "Install it, or follow an agent with `charter requests ID --follow`."
        )


def open_window(job: Job) -> None:
    follow = ["env", f"CHARTER_DIR={job.ledger.location.directory}", str(charter_program())]
    follow += ["requests", job.request_id, "--follow"]
    words = [word[:-1] + "\\;" if word.endswith(";") else word for word in follow]  # tmux splits commands there
    with _one_at_a_time:
        for command in (["new-window", "-t", f"={SESSION}:"], ["new-session", "-s", SESSION]):
            done = subprocess.run(
                ["tmux", *command, "-d", "-n", job.packet_id, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
            if done.returncode == 0:
                return job.step(f"working; watch with: tmux attach -t {SESSION}:{job.packet_id}")
    return job.run.warn_once(f"tmux could not open a window: {done.stderr.decode(errors='replace').strip()}")
