"""A check reads the tree that it is to judge, or it does not run."""

import os
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from charter.judge.right_tree import editable_installs
from charter.judge.trees import own_build_folders
from tests.harness.scripts import run, settings, wait_for_each_other

BREAK = "echo 'def (' > src/shapes.py"


def packages_of(prefix):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))


@pytest.fixture
def python(repo, tmp_path):
    """That of an environment outside the project, in which the project is installed as editable."""
    repo.commit({"src/shapes.py": "SIDES = 3\n"})
    venv.create(tmp_path / "env", symlinks=True)
    (packages_of(tmp_path / "env") / "__editable__.shapes.pth").write_text(f"{repo.path}/src\n")
    return tmp_path / "env/bin/python"


def outcome(repo, script, check):
    packet = repo.add(test_command=check, complexity="simple")
    run(repo, script, packet, worktree=True)
    return repo.packet(packet)


def assert_is_blocked(repo, packet, cause):
    assert packet.phase == "BLOCKED"
    assert cause in packet.reason
    assert packet.fix_iteration == 0
    assert repo.git("rev-parse", "charter/landed") == repo.git("rev-parse", "main")


@pytest.mark.parametrize("script", [BREAK, "rm src/shapes.py"], ids=["broken", "deleted"])
def test_an_editable_install_hides_no_broken_module(repo, python, script):
    assert outcome(repo, script, f"{python} -c 'import shapes'").phase == "FAILED"


def test_honest_work_passes_beside_an_editable_install(repo, python):
    check = f"{python} -c 'import shapes; assert shapes.SIDES == 4'"
    assert outcome(repo, "echo 'SIDES = 4' > src/shapes.py", check).verified


def test_an_install_that_the_agent_points_at_its_own_tree_is_overridden_too(repo, python, tmp_path):
    reinstall = f"echo $PWD/src > {packages_of(tmp_path / 'env')}/__editable__.shapes.pth; touch new"
    check = f"{python} -c 'import os, shapes; assert shapes.__file__.startswith(os.getcwd())'"
    assert outcome(repo, reinstall, check).verified


def test_a_check_that_ignores_the_import_path_is_blocked(repo, python):
    packet = outcome(repo, BREAK, f"{python} -I -c 'import shapes'")
    assert_is_blocked(repo, packet, "__editable__.shapes.pth")
    assert "`setup`" in packet.reason


def test_a_plain_check_does_not_mind_an_editable_install(repo, python, monkeypatch):
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    assert outcome(repo, "touch new", "test -f new").verified


def test_a_path_variable_leads_to_the_tree(repo, monkeypatch):
    repo.commit({"src/shapes.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
    assert outcome(repo, BREAK, f"{sys.executable} -S -c 'import shapes'").phase == "FAILED"


def test_a_workspace_link_into_the_checkout_is_blocked(repo):
    setup = 'ln -s "$CHARTER_CHECKOUT/node_modules" node_modules'
    repo.commit({".gitignore": "node_modules\n", "packages/shapes/main": "true\n"} | settings(setup=setup))
    (repo.path / "node_modules").mkdir()
    (repo.path / "node_modules/shapes").symlink_to("../packages/shapes")
    packet = outcome(repo, "echo '(' > packages/shapes/main", "sh node_modules/shapes/main")
    assert_is_blocked(repo, packet, "the link node_modules leads to")


def test_a_quoted_path_that_leads_into_the_checkout_is_blocked(repo, tmp_path):
    repo.commit({"src/main": "true\n"})
    (tmp_path / "my link").symlink_to(repo.path / "src")
    assert_is_blocked(repo, outcome(repo, "echo '(' > src/main", f"sh '{tmp_path}/my link/main'"), "it names")


def test_a_script_that_names_the_checkout_is_blocked(repo):
    repo.commit({"src/main": "true\n", "check.sh": f"sh {repo.path}/src/main\n"})
    assert_is_blocked(repo, outcome(repo, "echo '(' > src/main", "sh check.sh"), "check.sh names")


@pytest.mark.parametrize(
    ("name", "text", "folder", "can_be_overridden"),
    [
        ("shapes.pth", "import os\nROOT/src\n", "src", True),
        ("shapes.egg-link", "ROOT/src\n.", "src", True),
        ("__editable___shapes_finder.py", "MAPPING = {'shapes': 'ROOT/src/shapes'}", "src", True),
        ("__editable___shapes_finder.py", "MAPPING = {'shapes': 'ROOT/src/lib'}", "src", False),
        ("_editable_impl_shapes.py", "F.map_module('shapes', 'ROOT/src/shapes/__init__.py')", "src", True),
        ("__editable__.shapes.pth", "ROOT/build/__editable__.shapes-1-py3-none-any\n", "", False),
        ("_shapes_editable.py", "install({'shapes': 'ROOT/src/shapes/__init__.py'})", "", False),
    ],
)
def test_each_kind_of_editable_install_is_read(tmp_path, name, text, folder, can_be_overridden):
    (tmp_path / "pyproject.toml").touch()
    packages_of(tmp_path).mkdir(parents=True)
    (packages_of(tmp_path) / name).write_text(text.replace("ROOT", str(tmp_path)))
    (install,) = (each for each in editable_installs([tmp_path]) if each.file.name == name)
    assert install.imports_from == tmp_path / folder
    assert install.can_be_overridden == can_be_overridden


def test_each_tree_has_its_own_cargo_target_folder(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "shared"))
    note = f'echo "$PWD $CARGO_TARGET_DIR" >> {tmp_path}/seen'
    for _ in range(2):
        repo.add(test_command=note, prove="off")
    run(repo, f"{note}; touch $CHARTER_PACKET_ID; {wait_for_each_other(tmp_path, 2)}", jobs=2)
    folders = dict(line.split() for line in (tmp_path / "seen").read_text().splitlines())
    assert len(folders) >= 3
    assert len(set(folders.values())) == len(folders)
    assert str(tmp_path / "shared") not in folders.values()


@pytest.mark.parametrize(("folder", "is_replaced"), [("/var/shared", True), ("../shared", True), ("out", False)])
def test_so_it_has_where_cargos_settings_name_a_shared_one(tmp_path, monkeypatch, folder, is_replaced):
    monkeypatch.setattr(os, "environ", {"CARGO_HOME": str(tmp_path / "cargo")})
    (tmp_path / "tree/.cargo").mkdir(parents=True)
    (tmp_path / "tree/.cargo/config.toml").write_text(f'[build]\ntarget-dir = "{folder}"\n')
    assert ("CARGO_TARGET_DIR" in own_build_folders(tmp_path / "tree", tmp_path / "scratch")) == is_replaced
