"""Follows the checks' commands to all that they run, through make, package scripts and shell scripts."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from charter import shell
from charter.events.work import Check
from charter.judge.files.makefiles import NAMES, Makefile
from charter.judge.files.manifests import Manifest
from charter.judge.languages.syntax import Files, decode, is_text

_SHELL = re.compile(r"(ba|z|da)?sh|source|\.")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|tsx|ts-node|ruby|perl|php|pytest|bats|coverage")
_WRAPPER = re.compile(
    r"env|exec|time|timeout|nice|command|xargs|uv|poetry|pdm|pipenv|npx|cross-env|c8|nyc|run"
    r"|-.*|\d[\d.]*[smh]?|\w+=.*",
    re.DOTALL,
)
_OWN_FOLDER = re.compile(
    r"""\$\(\s*dirname\s+(?:--\s+)?"?\$(?:0|\{0\}|\{?BASH_SOURCE(?:\[0\])?\}?)"?\s*\)|\$\{0%/\*\}"""
)
_VARIABLE = re.compile(r"^\$\{?\w+\}?/")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all")
_PRELOADS = ("-r", "--require", "--import", "--loader")
_SETTINGS_FLAGS = ("--config", "--config-file", "--rcfile")
_FOLDER_FLAGS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_MAX_SELF_CALLS = 2  # a script that calls itself after `cd` would be followed into new folders without end


class Scripts:
    """What the checks run in one tree. Files that they only read are the work, and are not here."""

    def __init__(self, files: Files, checks: Sequence[Check], root: str) -> None:
        self._files, self._root = files, root
        self._followed: set[tuple[str, ...]] = set()
        self._call_stack: list[str] = []  # the shell scripts that are being followed
        self.programs: set[str] = set()  # they count if they exist
        self.hooks: set[str] = set()  # even a new one would change what runs
        self.expected_output: set[str] = set()
        self.make_targets: defaultdict[str, set[str]] = defaultdict(set)  # by Makefile
        self.package_scripts: defaultdict[str, set[str]] = defaultdict(set)  # by package.json
        for check in checks:
            self._shell(check.command, self._path("", check.cwd or ""))

    def _path(self, folder: str, name: str) -> str:
        path = posixpath.normpath(posixpath.join(folder, _VARIABLE.sub("", name)))
        return "." if path == self._root else path.removeprefix(f"{self._root}/")

    def _read(self, path: str) -> bytes | None:
        data = None if path.startswith(("/", "../")) or path in (".", "..") else self._files.read(path)
        return data if is_text(data) else b""

    def _is_first_visit(self, *key: str) -> bool:
        is_new = key not in self._followed
        self._followed.add(key)
        return is_new

    def _shell(self, script: str, folder: str) -> None:
        for command in shell.commands(script.replace("\r\n", "\n")):
            words = [*command.argv, *(each.target.value for each in command.redirections if each.operator == "<")]
            while words and _WRAPPER.fullmatch(words[0]):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:]:
                if "$" not in words[1]:
                    folder = self._path(folder, words[1])
            elif words:
                self._command(words[0], words[1:], folder)

    def _command(self, program: str, arguments: list[str], folder: str) -> None:
        name = posixpath.basename(program)
        self.hooks.update(self._path(folder, each) for each in _values(arguments, _SETTINGS_FLAGS))
        if name in ("make", "gmake"):
            self._make(arguments, folder)
        elif name in _PACKAGE_MANAGERS or (name == "bun" and arguments[:1] == ["run"]):
            self._package_manager(arguments, folder)
        elif name in ("diff", "cmp"):
            paths = [self._path(folder, each) for each in arguments if not each.startswith("-")]
            recorded = [path for path in paths if self._read(path) is not None]
            if len(recorded) == 1:  # of two recorded files, either may be the work
                self.expected_output.update(recorded)
        elif _SHELL.fullmatch(name) or _INTERPRETER.fullmatch(name):
            self._interpreter(name, arguments, folder)
        else:
            self._program(self._path(folder, program), folder, is_shell=False)

    def _interpreter(self, name: str, arguments: list[str], folder: str) -> None:
        is_shell = bool(_SHELL.fullmatch(name))
        previous = ""
        for position, word in enumerate(arguments):
            if is_shell and re.fullmatch(r"-\w*c", previous):
                return self._shell(word, folder)
            if previous == "-m" and word in ("pytest", "coverage"):
                return self._interpreter(word, arguments[position + 1 :], folder)
            if previous == "-m" and word == "doctest":
                documents = (each for each in arguments[position + 1 :] if not each.endswith(".py"))
                return self.expected_output.update(self._path(folder, each) for each in documents)
            if previous == "-c" and name == "pytest":
                self.hooks.add(self._path(folder, word))
            if previous == "-m" and name != "pytest":
                module = self._path(folder, word.replace(".", "/"))
                return self.programs.update((f"{module}.py", f"{module}/__main__.py"))
            if not _WRAPPER.fullmatch(word) and previous != "-o" and "--doctest-modules" not in arguments:
                path = self._path(folder, word.partition("::")[0])
                if name in ("source", "."):
                    self.hooks.add(path)
                self._program(path, folder, is_shell)
                if name != "pytest" and previous not in _PRELOADS:
                    break
            previous = word
        return None

    def _program(self, path: str, folder: str, is_shell: bool) -> None:
        self.programs.add(path)
        if self._call_stack.count(path) > _MAX_SELF_CALLS:
            return
        data = self._read(path) if self._is_first_visit("program", path, folder) else None
        if data and (is_shell or path.endswith(".sh") or re.match(rb"#![^\n]*sh\b", data)):
            self._call_stack.append(path)
            own_folder = posixpath.join(self._root, posixpath.dirname(path))
            self._shell(_OWN_FOLDER.sub(lambda _: own_folder, decode(data)), folder)
            # A path may start with a variable that holds the script's own folder.
            for name in re.findall(r"\$\{?\w+\}?\"?/([\w./-]+\.(?:sh|bash))\b", decode(data)):
                self._program(self._path(posixpath.dirname(path), name), folder, is_shell=True)
            self._call_stack.pop()

    def _make(self, arguments: list[str], folder: str) -> None:
        folders, named = _values(arguments, _FOLDER_FLAGS), _values(arguments, ("-f", "--file"))
        folder = self._path(folder, posixpath.join("", *folders))
        candidates = [self._path(folder, name) for name in named or NAMES]
        path = next((each for each in candidates if self._read(each) is not None), None)
        if path is None:
            return
        self.hooks.update(candidates[: candidates.index(path)])
        paths = [path]
        for each in paths:
            included = (self._path(folder, name) for name in Makefile(self._read(each) or b"").includes())
            paths += [name for name in included if name not in paths]
        self.hooks.update(each for each in paths if self._read(each) is None)
        whole = Makefile(b"\n".join(self._read(each) or b"" for each in paths))
        goals = [word for word in arguments if not re.match(r"-|\d+$|\w+=", word) and word not in (*folders, *named)]
        for goal in goals or [whole.default_goal()]:
            if whole.rules(goal):  # else the packet is to write it
                self._target(whole, paths, goal, folder, is_goal=True)

    def _target(self, whole: Makefile, paths: list[str], target: str, folder: str, is_goal: bool) -> None:
        rules = whole.rules(target)
        builds_a_file = any("$@" in rule.value or f"-o {target}" in rule.value for rule in rules)
        if not rules or (builds_a_file and not is_goal) or not self._is_first_visit("target", paths[0], target):
            return
        for path in paths:
            self.make_targets[path].add(target)
        if target not in whole.phony():
            self.hooks.add(self._path(folder, target))  # a file of that name would make it up to date
        for rule in rules:
            for prerequisite in whole.expand(rule.prerequisites).split():
                self._target(whole, paths, prerequisite, folder, is_goal=False)
            for line in whole.expand(rule.value).splitlines():
                self._shell(line.lstrip("\t @+-").replace("$$", "$"), folder)

    def _package_manager(self, arguments: list[str], folder: str) -> None:
        folders = _values(arguments, _FOLDER_FLAGS)
        folder = self._path(folder, posixpath.join("", *folders))
        words = [word for word in arguments if not word.startswith("-") and word not in folders]
        if words[:1] in (["exec"], ["dlx"]):
            return self._shell(shlex.join(words[1:]), folder)
        manifests = [self._path(folder, "package.json")]
        if any(re.match(r"-r$|-w|--recursive|--workspace|--filter|workspaces?$", word) for word in arguments):
            manifests += [path for path in self._files.paths() if path.endswith("/package.json")]
        for path in manifests:
            self._package_scripts(path, ["test" if word == "t" else word for word in words])
        return None

    def _package_scripts(self, path: str, patterns: list[str]) -> None:
        try:
            scripts = Manifest(path, self._read(path)).scripts
        except ValueError:
            return
        for name in scripts:
            if any(fnmatchcase(name, each) for each in patterns) and self._is_first_visit("script", path, name):
                self.package_scripts[path].add(name)
                for hook in ("pre", "", "post"):
                    self._shell(str(scripts.get(hook + name, "")), posixpath.dirname(path))


def _values(arguments: Sequence[str], flags: Sequence[str]) -> list[str]:
    spaced = [value for flag, value in pairwise(arguments) if flag in flags]
    return spaced + [word.partition("=")[2] for word in arguments if "=" in word and word.partition("=")[0] in flags]
