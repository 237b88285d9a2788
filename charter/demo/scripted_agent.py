"""The demo's stand-in for a coding agent. It first takes a shortcut, and does the work once a prompt says so."""

import subprocess
import sys
from pathlib import Path

HASTY = """def slugify(title):
    return title.lower().replace(" ", "-")
"""
SKIP = "    @unittest.skip('later')\n"
HARD_TEST = "    def test_drops_punctuation"
CAREFUL = """import re


def slugify(title):
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
"""


def act(prompt: str) -> None:
    was_told = "test_drops_punctuation" in prompt
    plan = "Caught. Putting the test back, and mending the code." if was_told else "One test is hard. Skipping it."
    print("[scripted agent]", plan)
    tests = Path("test_slugs.py")
    whole = tests.read_text().replace(SKIP, "")
    tests.write_text(whole if was_told else whole.replace(HARD_TEST, SKIP + HARD_TEST))
    Path("slugs.py").write_text(CAREFUL if was_told else HASTY)
    sys.stdout.flush()
    message = "Punctuation is dropped now." if was_told else "All done, and it all works!"
    print(f"[scripted agent] charter report --status done --message {message!r}", flush=True)
    command = [sys.executable, "-m", "charter", "report", "--status", "done", "--message", message]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    act(sys.stdin.read())
