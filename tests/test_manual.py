"""The manual is true: its commands run, its settings load, its links lead somewhere, and its reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

import charter
from charter.ledger.config import load_config
from tests.mutants import MUTANTS
from tests.support import CHARTER, lines_not_printed
from tools.reference import commands, generated_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("spec/*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shell(script, cwd):
    env = {**os.environ, "PATH": f"{cwd}/.bin:{Path(CHARTER).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, stdout=PIPE, stderr=STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_quick_start_prints_what_it_shows(tmp_path):
    printed = shell("".join(examples("docs/quick-start.md", "sh")), tmp_path)
    assert lines_not_printed("".join(examples("docs/quick-start.md", "text")), printed) == []


def test_the_readmes_commands_work_with_a_stand_in_for_the_client(repo):
    repo.write({".bin/claude": "#!/bin/sh\ntouch expiry.txt\n"})
    (repo.path / ".bin/claude").chmod(0o755)
    repo.commit({"Makefile": "test:\n\ttrue\n"})
    [commands] = [each for each in examples("README.md", "sh") if "charter init" in each]
    shell(commands, repo.path)
    assert (repo.path / "expiry.txt").exists()


def test_the_file_of_packets_is_added(repo):
    repo.write({"packets.jsonl": "".join(examples("docs/running.md", "json"))})
    first, second = charter.add_from(repo.ledger, repo.path / "packets.jsonl")
    assert list(repo.packet(second).after) == [first]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


def test_the_python_example_works(repo):
    subprocess.run([sys.executable, "-c", *examples("docs/reference/python.md", "python")], cwd=repo.path, check=True)
    assert (repo.path / "hello.txt").exists()


SETTINGS_PAGES = ("running", "detect", "proof", "test-results", "isolation", "train", "pull-requests", "morning")


@pytest.mark.parametrize(
    "settings", [each for page in SETTINGS_PAGES for each in examples(f"docs/{page}.md", "toml")], ids=len
)
def test_settings_load(tmp_path, settings):
    (tmp_path / "charter.toml").write_text(settings)
    assert load_config(tmp_path) != load_config(None)


def test_the_generated_files_are_current():
    assert [name for name, text in generated_files().items() if (ROOT / name).read_text() != text] == [], "make docs"


def test_the_reference_names_every_flag_under_its_command():
    page = (ROOT / "docs/reference/commands.md").read_text()
    for _, name, command in commands():
        section = page.partition(f"### {name}\n")[2].partition("\n#")[0]
        shown = {*re.findall(r"--[a-z-]+", section), "--json", "--actor"}
        flags = [param.opts for param in command.params if param.opts[0].startswith("--") and not param.hidden]
        assert [each for each in flags if shown.isdisjoint(each)] == [], name


def test_every_flag_in_the_manual_exists():
    flags = {
        name: {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
        for _, name, command in commands()
    }
    for page in PAGES:
        for line in re.findall(r"(?:^|`)charter ([a-z][^`#|&'\"\n]*)", page.read_text(), re.MULTILINE):
            name = next((each for each in flags if f"{line} ".startswith(f"{each} ")), None)
            assert name or line.split()[0] in ("spec", "remote"), f"{page.name}: {line}"
            assert set(re.findall(r"(?<= )--[a-z-]+", line)) <= flags.get(name, set()) | {"--help"}, (
                f"{page.name}: {line}"
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_every_mutant_still_applies():
    assert [name for name, path, old, _, _ in MUTANTS if (ROOT / path).read_text().count(old) != 1] == []
