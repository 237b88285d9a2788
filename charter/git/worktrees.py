"""The user's own worktrees, and moving a branch that is checked out in one."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from charter.events import disk
from charter.events.errors import CharterError
from charter.git.repository import ChangedPath, Git, complaint, nul_separated

MOVED_BY = "charter"  # how each of Charter's entries in a branch's reflog begins
_NOTE = "charter-fast-forward"


def branch_of(git: Git) -> str | None:
    head = os.fsdecode(git.run("symbolic-ref", "--quiet", "HEAD", ok=None).stdout).strip()
    return head.removeprefix("refs/heads/") or None


def checkout_of(git: Git, branch: str) -> Git | None:
    """The worktree that has `branch` checked out."""
    if git.work_tree and branch_of(git) == branch:
        return Git(git.git_dir, git.work_tree, git.env)
    folder = Path()
    for field in git.paths("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}":
            if folder == git.common_dir:  # as git lists a submodule, whose settings say where its files are
                folder = (folder / (Git(folder).setting("core.worktree") or "")).resolve()
            if (folder / ".git").exists():
                own = Git(folder / ".git", folder).text("rev-parse", "--absolute-git-dir")  # `.git` may be a file
                return Git(Path(own), folder, git.env)
    return None


def is_being_rebased(git: Git, branch: str) -> bool:
    """A rebase detaches HEAD, and at its end sets the branch without regard to what came meanwhile."""
    for git_dir in (git.common_dir, *git.common_dir.glob("worktrees/*")):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"):
            with suppress(OSError):
                if os.fsencode(f"refs/heads/{branch}") in (git_dir / name).read_bytes().split():
                    return True
    return False


def fast_forward(checkout: Git, old: str, new: str) -> subprocess.CompletedProcess[bytes]:
    """The files change before the branch does, so a note says when that was cut short.

    If git refuses, nothing has changed. If it stops halfway, this raises, and the note stays.
    """
    note, paths = checkout.git_dir / _NOTE, checkout.changed_paths(old, new)
    with disk.Lock(note.with_suffix(".lock")):
        disk.write_file(note, [f"{old} {new} {branch_of(checkout)}".encode(errors="surrogateescape")])
        before = _stamps(checkout, paths)
        options = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "-q")
        done = checkout.run("merge", *options, new, ok=None, env={"GIT_REFLOG_ACTION": MOVED_BY})
        if done.returncode and _stamps(checkout, paths) != before:
            raise CharterError(
                f"Your files in {checkout.work_tree} are half updated: {complaint(done)}",
                "Mend that, such as by freeing disk space. The next run or `charter doctor` finishes the update.",
                code="update_unfinished",
            )
        if done.returncode >= 0:  # and not killed, which leaves git's lock
            note.unlink()
    return done


def _stamps(checkout: Git, paths: list[str]) -> dict[str, tuple[int, int]]:
    assert checkout.work_tree
    stamps = {}
    for path in paths:
        with suppress(OSError):
            status = (checkout.work_tree / path).lstat()
            stamps[path] = status.st_ino, status.st_ctime_ns
    return stamps


def finish_fast_forward(checkout: Git) -> bool:
    """Finish one that was cut short, unless the user has changed one of its files since. Says whether it did."""
    note, index_lock = checkout.git_dir / _NOTE, checkout.git_dir / "index.lock"
    if not note.exists():
        return False
    with disk.Lock(note.with_suffix(".lock"), wait=False) as is_abandoned:
        if not is_abandoned or not note.exists():
            return False
        old, new, *named = os.fsdecode(note.read_bytes()).split()
        branch, is_finished = branch_of(checkout), False
        if branch and named in ([], [branch]) and checkout.resolve("HEAD") == old and checkout.resolve(new):
            if index_lock.exists() and _is_git_at_work(checkout):
                return False
            index_lock.unlink(missing_ok=True)
            changes = checkout.changes(old, new)
            if is_finished := not _has_users_edits(checkout, old, changes):
                _write_files(checkout, changes)
                checkout.run("update-ref", "-m", MOVED_BY, f"refs/heads/{branch}", new, old)
        note.unlink()
    return is_finished


def _is_git_at_work(checkout: Git) -> bool:
    import psutil  # `claim` loads this module, and never gets here

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "git" and Path(process.cwd()) == checkout.work_tree:
                return True
    return False


def _has_users_edits(checkout: Git, old: str, changes: list[ChangedPath]) -> bool:
    """git leaves each file old, new, missing or half written. It stages none of them until all are new."""
    assert checkout.work_tree
    wanted = {change.path: change.new for change in changes}
    files = [path for path in wanted if _is_file(checkout.work_tree / path)]
    with checkout.private_index() as env:
        checkout.run("read-tree", old, env=env)
        checkout.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(files), env=env)
        on_disk = checkout.text("write-tree", env=env)
    staged = checkout.changes(old, checkout.text("write-tree"))
    return any(
        found.path in wanted and found.new != wanted[found.path] and not _is_start_of(checkout, found, wanted)
        for found in (*checkout.changes(old, on_disk), *staged)
    )


def _is_start_of(git: Git, found: ChangedPath, wanted: dict[str, str]) -> bool:
    if found.status == "D":
        return True
    part, whole = (git.run("cat-file", "blob", side.split()[1], ok=None) for side in (found.new, wanted[found.path]))
    return not part.returncode and not whole.returncode and whole.stdout.startswith(part.stdout)


def _write_files(checkout: Git, changes: list[ChangedPath]) -> None:
    assert checkout.work_tree
    for change in changes:
        if change.status == "D" and _is_file(path := checkout.work_tree / change.path):
            path.unlink()
    entries = nul_separated([f"{change.new}\t{change.path}" for change in changes])
    checkout.run("update-index", "--add", "--replace", "-z", "--index-info", stdin=entries)
    written = nul_separated([change.path for change in changes if change.status != "D"])
    checkout.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=written)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()
