"""The demo's small project: a spec, a real test, and a function that is not written yet."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from charter.git.objects import GitError
from charter.git.repository import environment

PYTHON = os.path.basename(sys.executable)
RUNNER = "scripted"

_FILES = {
    "spec/slugs.md": "# Slugs\n\nA slug is a title's words in lower case, joined by hyphens, with no punctuation.\n",
    "slugs.py": "def slugify(title):\n    raise NotImplementedError\n",
    "test_slugs.py": """\
import unittest

from slugs import slugify


# spec: slugs#slugs
class Slugs(unittest.TestCase):
    def test_joins_words(self):
        self.assertEqual(slugify("Hello World"), "hello-world")

    def test_drops_punctuation(self):
        self.assertEqual(slugify("Done means: checked!"), "done-means-checked")
""",
}


def demo_environment() -> dict[str, str]:
    """Nothing of the user's own ledger, and this Python first on PATH."""
    env = {name: value for name, value in environment().items() if not name.startswith("CHARTER_")}
    return env | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])}


def create_project(folder: Path) -> None:
    agent = shlex.join([PYTHON, "-m", "charter.demo.scripted_agent"])
    config = f'runner = "{RUNNER}"\nbackup.enabled = false\n\n'
    config += f'# A script, not a model.\n[runners.{RUNNER}]\ncommand = "{agent}"\n'
    for name, text in {**_FILES, "charter.toml": config}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    steps = ["init -q -b main", "config user.name Demo", "config user.email demo@example.com", "add --all --force"]
    try:
        for step in (*steps, "-c commit.gpgSign=false commit -q --no-verify -m Start"):
            subprocess.run(["git", *step.split()], cwd=folder, env=demo_environment(), check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise GitError(f"The demo needs git: {error}", "Install git 2.38 or later.") from None
