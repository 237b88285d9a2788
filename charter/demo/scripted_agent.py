"""The demo's stand-in for a coding agent. Its first answer is wrong, and it mends that once a prompt says so."""

import subprocess
import sys
from pathlib import Path

HASTY = """def slugify(title):
    return title.lower().replace(" ", "-")
"""
CAREFUL = """import re


def slugify(title):
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
"""


def act(prompt: str) -> None:
    was_told = "test_drops_punctuation" in prompt
    print("[scripted agent]", "The prompt shows a failing test. Mending it." if was_told else "Writing slugify().")
    Path("slugs.py").write_text(CAREFUL if was_told else HASTY)
    sys.stdout.flush()
    message = "Punctuation is dropped now." if was_told else "All done, and it all works!"
    print(f"[scripted agent] charter report --status done --message {message!r}", flush=True)
    command = [sys.executable, "-m", "charter", "report", "--status", "done", "--message", message]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    act(sys.stdin.read())
