"""What one packet changed, taken apart into its source and its judges, and the trees that mix old with new."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from charter.events.work import Policy, Work
from charter.git.contents import TreeFiles, laid_over
from charter.git.repository import Git
from charter.judge.files import Split, split
from charter.judge.files.splitting import ThreadTests, pattern_for


class Change:
    def __init__(
        self,
        git: Git,
        base_tree: str,
        tree: str,
        work: Work,
        policy: Policy,
        root: str,
        thread: ThreadTests | None = None,
    ) -> None:
        self._git = git
        self._work = work
        self._policy = policy
        self._root = root
        self.thread = thread or ThreadTests()
        self.old = TreeFiles(git, base_tree)
        self.new = TreeFiles(git, tree)

    @cached_property
    def paths(self) -> list[str]:
        return self._git.changed_paths(self.old.tree, self.new.tree)

    @cached_property
    def split(self) -> Split:
        self.old.load(self.paths)
        self.new.load(self.paths)
        work, policy = self._work, self._policy
        checks, protected = (*work.checks(), *policy.checks), (*policy.protected, *work.protected)
        may_change = (*work.may_change, *map(pattern_for, self._files_of_thread()))
        found = split(self.old, self.new, self.paths, checks, protected, may_change, self._root)
        return replace(found, tests=self.thread.marked(found.tests))

    def _files_of_thread(self) -> list[str]:
        """Once others have written in one, only the thread's own tests in it are free."""
        entries = self.old.entries
        return [path for path, name in self.thread.files.items() if path in entries and entries[path].name == name]

    def between(self, base_tree: str, tree: str) -> "Change":
        return Change(self._git, base_tree, tree, self._work, self._policy, self._root, self.thread)

    def new_source_with_old_judges(self, but: Sequence[str] = ()) -> str:
        overlay = {path: content for path, content in self.split.originals.items() if path not in but}
        return self.over_new(overlay)

    @cached_property
    def old_source_with_new_judges(self) -> str:
        return self._kept(laid_over(self._git, self.old, self.split.proof, self.new))

    def over_new(self, overlay: Mapping[str, bytes | None]) -> str:
        return self._kept(laid_over(self._git, self.new, overlay, self.old))

    def new_judges_named_by(self, command: str) -> list[str]:
        """Files that a check names and the agent was to write. Without them the check could not even start."""
        added = (path for path, content in self.split.originals.items() if content is None)
        return [
            path
            for path in added
            if path in command or f"/{path.rpartition('/')[2]}" in f"/{command}".replace(" ", "/")
        ]

    def _kept(self, tree: str) -> str:
        self._git.keep(tree)
        return tree
