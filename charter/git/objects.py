"""What a name stands for, and what an object holds. One `git cat-file` answers all such questions of a repository."""

import os
import subprocess
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from charter.events.errors import CharterError

BATCH_CHARACTERS = 4000  # so that questions fit in a pipe of 16 KB while git waits for its answers to be read
_HINT = "`charter doctor` checks the set-up."


class GitError(CharterError):
    code = "git"


class NoAnswer(GitError):
    """git gives up on a damaged object, and on some revisions that name nothing, such as `@{upstream}`."""


def not_started(error: FileNotFoundError) -> GitError:
    if error.filename == "git":
        return GitError("git is not installed.", "Charter records files with git 2.38 or later.")
    return GitError(f"{error.filename} no longer exists.")


class GitObject(NamedTuple):
    id: str
    size: int
    content: bytes = b""


class Objects:
    """The process starts with the first question, and ends with this object. It reads a ref anew each time."""

    def __init__(self, git: Sequence[str], env: Mapping[str, str]) -> None:
        self._argv, self._env = [*git, "cat-file", "--batch-command"], env
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def find(self, names: Iterable[str]) -> dict[str, GitObject]:
        """Those that the repository has. A name may be a revision, such as `main^{tree}`."""
        return self._ask("info", names)

    def ids(self, names: Iterable[str]) -> dict[str, str]:
        return {name: found.id for name, found in self.find(names).items()}

    def contents(self, names: Collection[str]) -> dict[str, bytes]:
        """They must all be there."""
        found = self._ask("contents", names)
        if absent := set(names).difference(found):
            raise GitError(f"git has no object {min(absent)}.", _HINT)
        return {name: each.content for name, each in found.items()}

    def read(self, name: str) -> bytes:
        return self.contents([name])[name]

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()

    __del__ = close

    def _ask(self, command: Literal["info", "contents"], names: Iterable[str]) -> dict[str, GitObject]:
        found: dict[str, GitObject] = {}
        for batch in _batches(name for name in dict.fromkeys(names) if "\n" not in name and "\0" not in name):
            with self._lock:
                try:
                    found.update(self._answers(command, batch))
                except BaseException:
                    self.close()  # the rest of these answers would be taken for the next
                    raise
        return found

    def _answers(self, command: str, names: Sequence[str]) -> Iterator[tuple[str, GitObject]]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = self._start()
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        with suppress(BrokenPipeError):
            questions.write(os.fsencode("".join(f"{command} {name}\n" for name in names)))
            questions.flush()
        for name in names:
            if not (line := answers.readline()).endswith(b"\n"):
                raise NoAnswer(f"git cat-file failed on {name}.", _HINT)
            object_id, *_, size = line[:-1].split(b" ")
            if not size.isdigit():  # it is missing, ambiguous or a submodule
                continue
            content = answers.read(int(size)) if command == "contents" else b""
            if command == "contents" and answers.read(1) != b"\n":
                raise GitError(f"git cannot read all of the object {name}.", _HINT)
            yield name, GitObject(object_id.decode(), int(size), content)

    def _start(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        try:  # outside the checkout, where it would look like a git that the user is running
            return subprocess.Popen(
                self._argv,
                cwd="/",
                env=self._env,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise not_started(error) from None


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for name in names:
        if batch and size + len(name) > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(name)
        size += len(f"contents {name}\n")
    if batch:
        yield batch
