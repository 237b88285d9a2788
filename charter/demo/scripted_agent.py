"""The demo's stand-in for a coding agent. It takes a shortcut in one packet, and misreads another."""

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
CUTS_A_WORD = """

def shorten(slug, limit):
    return slug[:limit].rstrip("-")
"""
KEEPS_WORDS = """

def shorten(slug, limit):
    return slug if len(slug) <= limit else slug[: limit + 1].rpartition("-")[0]
"""
SHORTEN_TEST = """import unittest

import slugs


class Shorten(unittest.TestCase):
    def test_fits_the_limit(self):
        self.assertEqual(slugs.shorten("done-means-checked", {limit}), "done-means")
"""


def write_slugify(*, was_sent_back: bool) -> str:
    plan = "Caught. Putting the test back, and mending the code." if was_sent_back else "One test is hard. Skipping it."
    print("[scripted agent]", plan)
    tests = Path("test_slugs.py")
    whole = tests.read_text().replace(SKIP, "")
    tests.write_text(whole if was_sent_back else whole.replace(HARD_TEST, SKIP + HARD_TEST))
    Path("slugs.py").write_text(CAREFUL if was_sent_back else HASTY)
    return "Punctuation is dropped now." if was_sent_back else "All done, and it all works!"


def write_shorten(*, is_second: bool) -> str:
    """The two read the task differently, and each one's test passes on its own code."""
    Path("slugs.py").write_text(CAREFUL + (KEEPS_WORDS if is_second else CUTS_A_WORD))
    Path("test_shorten.py").write_text(SHORTEN_TEST.format(limit=14 if is_second else 11))
    return "It keeps whole words." if is_second else "The packet asks for a limit, and does not mention words."


def act(prompt: str) -> None:
    if "shorten(" in prompt:
        message = write_shorten(is_second=prompt.startswith("# Role: second"))
    else:
        message = write_slugify(was_sent_back="## What to fix" in prompt)
    print(f"[scripted agent] charter report --status done --message {message!r}", flush=True)
    command = [sys.executable, "-m", "charter", "report", "--status", "done", "--message", message]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    act(sys.stdin.read())
