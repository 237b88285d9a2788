import gc
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from charter.rules.lifecycle import MAX_ATTEMPTS
from tests import stand_ins
from tests.support import Repo

MEMORY = "/dev/shm"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A suite that is started in the background ignores Ctrl-C, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    """The tests' files go into memory if it has room for them. CI keeps them on a real disk."""
    if os.path.isdir(MEMORY) and not {"TMPDIR", "CI"} & os.environ.keys():
        may_hold_programs = not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
        if may_hold_programs and shutil.disk_usage(MEMORY).free > 4 << 30:
            tempfile.tempdir = os.environ["TMPDIR"] = MEMORY


def pytest_xdist_auto_num_workers():
    return os.cpu_count() + 1  # tests often wait for a process or the disk


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage would walk over every test


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's ledger, git settings or state folder."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n")
    for folder in ("hooks", "info"):
        (home / "template" / folder).mkdir(parents=True)
    (home / "template/info/exclude").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CHARTER_", "GIT_")) or name in ("PYTHONDONTWRITEBYTECODE", "NO_COLOR"):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_TEMPLATE_DIR", str(home / "template"))  # without git's sample hooks
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))  # where git looks for ignore and attributes files
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # a test project's pytest loads none of this suite's
        patch.setenv("CHARTER_DEBUG", "1")
        yield


@pytest.fixture
def real_processes():
    """For a test that needs the real supervisor, or a real pytest or unittest."""


@pytest.fixture(autouse=True)
def quick_processes(request):
    with pytest.MonkeyPatch.context() as patch:
        if "real_processes" not in request.fixturenames and not os.environ.get("CI"):
            stand_ins.install(patch)
        yield


@pytest.fixture(scope="session")
def new_repo(tmp_path_factory, private_environment):
    return Repo.create(tmp_path_factory.mktemp("new") / "repo").path


@pytest.fixture
def repo(tmp_path, new_repo):
    """A git repository with one commit and a new ledger."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", f"{tmp_path}-data")  # or `gc` would list the safety copies of other tests
        repo = Repo(shutil.copytree(new_repo, tmp_path / "repo", symlinks=True))
        yield repo
        repo.close()


@pytest.fixture
def one_attempt(monkeypatch):
    """A scripted agent would only do the same again."""
    monkeypatch.setitem(MAX_ATTEMPTS, "simple", 1)
