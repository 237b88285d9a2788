"""A wheel and a git URL install the same files, which run the demo beside a stranger's `events` package."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from tests.support import lines_not_printed

ROOT = Path(__file__).parents[2]
SOURCES = ("pyproject.toml", "README.md", ".gitignore", "charter", "events", "projections")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def skipped(folder, names):
    return [name for name in names if name == "__pycache__" or (folder == str(ROOT) and name not in SOURCES)]


def install(wanted, home):
    """The dependencies are borrowed, so that no network is needed. The .pth of an editable Charter is not read."""
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(each for each in sys.path if each.endswith("site-packages")))
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed"]
    call(home / "bin/python", "-m", "pip", "install", *flags, wanted)
    assert (home / "bin/charter").is_file()
    return packages


def files_in(packages):
    return {path.relative_to(packages): path.read_bytes() for path in packages.glob("charter/**/*") if path.is_file()}


def test_an_installed_charter_runs_the_demo(tmp_path):
    project, home = tmp_path / "project", tmp_path / "venv"
    shutil.copytree(ROOT, project, symlinks=True, ignore=skipped)
    call("sh", "-c", "git init -q && git add -A && git commit -qm Release", cwd=project)
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", project)  # by way of the sdist
    packages = install(*(tmp_path / "dist").glob("*.whl"), home)
    assert files_in(install(f"git+{project.as_uri()}", tmp_path / "other")) == files_in(packages)
    shutil.rmtree(project)
    assert {path.name for path in packages.iterdir() if path.is_dir() and "dist-info" not in path.name} == {"charter"}
    for name in ("web/static/index.html", "projections/sql/packets.sql", "py.typed"):
        assert (packages / "charter" / name).is_file()

    (tmp_path / "stranger/events").mkdir(parents=True)
    (tmp_path / "stranger/events/__init__.py").write_text("raise SystemExit('the wrong events')")
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "stranger")}}
    assert str(packages) in call(home / "bin/python", "-c", "import charter.events as e; print(e.__file__)", **options)
    said = call(home / "bin/charter", "demo", **options)
    transcript = (ROOT / "README.md").read_text().partition("```console\n")[2].partition("```")[0]
    assert lines_not_printed(transcript, said) == []
    assert "is intact" in said
