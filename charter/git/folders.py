"""Charter's own view of a job's folder: the user's objects and settings, with an index that no agent touches."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from charter.git.kept import refs_under
from charter.git.large_files import settings_for_real_content
from charter.git.repository import Git
from charter.git.snapshots import exclusions
from charter.location import LEDGER_NAME

# Where the user's own settings must not apply, since they describe the user's checkout.
_OWN_SETTINGS = """\
[core]
bare = false
sparseCheckout = false
splitIndex = false
fsmonitor = false
hooksPath = {hooks}
[index]
sparse = false
[lfs]
storage = lfs
[commit]
gpgSign = false
[gc]
auto = 0
[maintenance]
auto = false
"""


MAX_LISTED_FILES = 200
# Whatever the user's checkout leaves out or does not look at, a job's folder is whole and every edit is seen.
_WHOLE = (
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.untrackedCache=false",
)
_CACHES = re.compile(
    r"(^|/)(__pycache__|\.\w+_cache|\.cache|\.hypothesis|\.vite[\w-]*|\.charter|\.DS_Store)(/|$)|\.pyc$"
)


def open_folder(user: Git, folder: Path, home: Path) -> Git:
    """`home` has the index, and the patterns of files that no snapshot takes."""
    git = user.on_folder(folder)
    git.settings = (*_WHOLE, *settings_for_real_content(user))
    git.env["GIT_LFS_SKIP_SMUDGE"] = "0"
    git.own_index = home / "index"
    git.users_exclusions = home / "users-exclusions"
    git.made_by_setup = home / "made-by-setup"
    return git


def switch(git: Git, tree: str) -> None:
    """Make the index and the recorded files those of `tree`."""
    Path(f"{git.index}.lock").unlink(missing_ok=True)  # whatever held it has been ended
    git.run("read-tree", "--reset", "-u", tree)


def write_repository(files: Git, head: str, refs: Mapping[str, str], ledger: Path) -> Git:
    """Make the `.git` of the folder that `files` works on, at `head` and with the index of `files`.

    It borrows the user's objects, and its branches, stash, settings and hooks reach nobody else. These are plain
    files, as gitrepository-layout(5) describes them, so no process is needed.
    """
    assert files.work_tree
    user, own = files.common_dir, files.work_tree / ".git"
    for folder in ("objects/info", "refs/heads", "refs/tags", "info", "hooks"):
        (own / folder).mkdir(parents=True, exist_ok=True)
    is_sha256 = len(head) == 64
    version = "1\n[extensions]\nobjectFormat = sha256" if is_sha256 else "0"
    settings = f"[core]\nrepositoryFormatVersion = {version}\n[include]\npath = {_quoted(user / 'config')}\n"
    contents = {
        "HEAD": f"{head}\n",
        "config": settings + _OWN_SETTINGS.format(hooks=_quoted(own / "hooks")),
        "objects/info/alternates": f"{_quoted(user / 'objects')}\n",
        "packed-refs": "".join(f"{commit} {name}\n" for name, commit in refs.items()),
        LEDGER_NAME: f"{ledger}\n",
    }
    for name, text in contents.items():
        (own / name).write_bytes(os.fsencode(text))
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(user / name, own / name)
    if files.made_by_setup and files.made_by_setup.exists():  # or `git status` would show it as the agent's work
        with (own / "info/exclude").open("ab") as excluded:
            excluded.write(b"\n" + files.made_by_setup.read_bytes())
    with suppress(FileNotFoundError):
        shutil.copytree(user / "git-crypt", own / "git-crypt")  # its filter looks for the key in the repository
    shutil.copy2(files.index, own / "index")
    return Git(own, files.work_tree, files.env)


def share_repository(files: Git, branch: str) -> None:
    """Make the folder a worktree of the user's repository that has `branch`, with the user's settings and hooks."""
    assert files.work_tree
    own = files.work_tree / ".git"
    (own / "commondir").write_bytes(os.fsencode(f"{files.common_dir}\n"))
    (own / "reftable").mkdir()  # where a repository of that format has a worktree's HEAD
    Git(own, files.work_tree, files.env).run("symbolic-ref", "HEAD", f"refs/heads/{branch}")


def clear_repository(folder: Path) -> None:
    """Remove a folder's `.git`, but for the submodules' repositories, which setup made."""
    own = folder / ".git"
    is_folder = own.is_dir() and not own.is_symlink()
    for path in [each for each in own.iterdir() if each.name != "modules"] if is_folder else [own]:
        remove(path)


def users_refs(git: Git) -> dict[str, str]:
    """For `git describe`, `git diff main` and the like."""
    return refs_under(git, "refs/heads", "refs/tags", "refs/remotes")


def keep_side_work(files: Git, namespace: str) -> bool:
    """Save under `namespace` what an agent left in its stash or on its branches. Says whether there was any."""
    assert files.work_tree
    own = files.work_tree / ".git"
    if own.is_symlink() or not (own / "refs").is_dir():
        return False
    names = [path.relative_to(own / "refs") for path in (own / "refs/heads").rglob("*") if path.is_file()]
    refspecs = [f"+refs/{name}:{namespace}/{name}" for name in names]
    with suppress(FileNotFoundError):
        stashes = [line.split()[1].decode() for line in (own / "logs/refs/stash").read_bytes().splitlines()]
        refspecs += [f"+{commit}:{namespace}/stash/{number}" for number, commit in enumerate(stashes)]
    if not refspecs:
        return False
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    return not files.run("-c", "protocol.version=2", "fetch", *options, own, *refspecs, ok=None).returncode


def remove(path: Path) -> None:
    """Whatever is there, also a folder that was made read-only, as Go does. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _quoted(path: Path) -> str:
    """As git reads a path in a config file, and in a list of alternates."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def users_exclusions(git: Git) -> bytes:
    """The patterns that the user has outside the tree's own .gitignore files."""
    text = b""
    for path in (git.global_exclude_file, git.common_dir / "info/exclude"):
        with suppress(OSError):
            text += path.read_bytes() + b"\n"
    return text


def rules_for_untracked(git: Git) -> bytes:
    """Patterns that keep what is untracked now out of later snapshots, whatever becomes of the .gitignore files.

    A small folder is listed file by file, since an agent may put its own work beside them.
    """
    assert git.work_tree
    listing = ("ls-files", "-z", "--others", "--exclude=__pycache__/")
    files, made = git.paths(*listing), []
    for path in git.paths(*listing, "--directory") if files else ():
        inside = [file for file in files if file.startswith(path)] if path.endswith("/") else [path]
        made += [path] if is_environment(git.work_tree / path) or len(inside) > MAX_LISTED_FILES else inside
    patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in made)
    return os.fsencode("".join(f"/{pattern}\n" for pattern in patterns))


def not_ignored(git: Git, folders: Sequence[str]) -> list[str]:
    """Those of these untracked folders from which a snapshot would take a file."""
    if not folders:
        return []
    files = git.paths("--literal-pathspecs", "ls-files", "-z", "--others", *exclusions(git), "--", *folders)
    return [folder for folder in folders if any(file.startswith(f"{folder}/") for file in files)]


def is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


def ignored(git: Git) -> list[str]:
    """Ignored files and whole folders, less the caches that any test run leaves. A folder's name has no slash."""
    listed = git.paths("ls-files", "-z", "--others", "--ignored", "--directory", *exclusions(git))
    return list(_outermost(path.rstrip("/") for path in sorted(listed) if not is_cache(path)))


def is_cache(path: str) -> bool:
    return bool(_CACHES.search(path))


def _outermost(paths: Iterator[str]) -> Iterator[str]:
    """git lists a folder that holds only ignored files, and then those files too."""
    last = None
    for path in paths:
        if last is None or not path.startswith(f"{last}/"):
            yield (last := path)
