"""The examples in docs/runners.md work as they are written."""

import re
from pathlib import Path

import pytest

from charter.ledger.config import load_config
from charter.runners.registry import load_runner

MANUAL = (Path(__file__).parents[2] / "docs" / "runners.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("settings", [text for text in examples("toml") if "[runners." in text], ids=len)
def test_settings_load(tmp_path, settings):
    (tmp_path / "charter.toml").write_text(settings)
    config = load_config(tmp_path)
    assert [load_runner(name, config).settings for name in config.runners] == list(config.runners.values())


def test_the_preset_of_another_package_runs_a_packet(repo, tmp_path):
    (source,) = examples("python")
    (entry_point,) = re.findall(r'"charter.runners"\]\n(\w+) = "(\w+):(\w+)"', MANUAL)
    name, module, attribute = entry_point
    site = tmp_path / "site"
    (info := site / "acme-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[charter.runners]\n{name} = {module}:{attribute}\n")
    (site / f"{module}.py").write_text(source)
    (site / "acme").write_text("#!/bin/sh\ncat > prompt.txt\necho Kept the prompt.\n")
    (site / "acme").chmod(0o755)

    packet = repo.add("Keep this prompt", test_command="grep 'Keep this prompt' prompt.txt")
    repo.run("agent", "--exec", "--runner", name, env={"PYTHONPATH": str(site), "PATH": f"{site}:/usr/bin:/bin"})
    result = repo.json("show", packet)
    assert result["verified"]
    assert result["result"]["result_text"].strip() == "Kept the prompt."
