"""Rust, Go and Make."""

import posixpath
import re
import shlex
from collections.abc import Collection

from charter.events.work import Check, CheckType
from charter.project.detect.gates import MAKEFILES, Gate, calls_in, make_script, tools_in_use
from charter.project.detect.recipe import Recipe, candidate, candidate_for_calls, candidate_for_tool
from charter.project.detect.sources import Sources, table
from charter.project.detect.tools import are_fit


def rust(sources: Sources, gates: list[Gate]) -> Recipe | None:
    if not sources.has("Cargo.toml"):
        return None
    manifest = sources.toml("Cargo.toml")
    scope = "--workspace " if "workspace" in manifest and "default-members" not in table(manifest, "workspace") else ""
    tests = candidate(
        "test",
        f"cargo test {scope}--no-fail-fast",
        sources.folder,
        "cargo test",
        "cargo nextest",
        "cargo build",
        "cargo check",
    )
    is_locked = sources.has("Cargo.lock")
    return Recipe(
        language="Rust",
        folders=[sources.folder],
        programs=["cargo"],
        setup=["cargo fetch --locked" if is_locked else "cargo fetch"],
        lock="cargo fetch" if is_locked else None,
        inputs=["Cargo.toml", "Cargo.lock", ".cargo/", "rust-toolchain*"],
        caches=["target"],
        packages={*table(manifest, "dependencies"), *table(manifest, "workspace", "dependencies")},
        checks=[
            *(candidate_for_tool(call, "", scope.strip()) for call in tools_in_use("Rust", [sources], gates)),
            tests,
        ],
    )


def go(sources: Sources, gates: list[Gate]) -> Recipe | None:
    if not sources.has("go.mod", "go.work"):
        return None
    packages = shlex.join(_go_patterns(sources.text("go.work")))
    tests = candidate("test", f"go test {packages}", sources.folder, "go test", "go build", "gotestsum")
    is_vendored = sources.has("vendor/modules.txt")
    direct = [line for line in sources.text("go.mod").splitlines() if "// indirect" not in line]
    return Recipe(
        language="Go",
        folders=[sources.folder],
        programs=["go"],
        setup=[] if is_vendored else ["go mod download"],
        lock="go mod tidy" if sources.has("go.mod") and not is_vendored else None,
        inputs=["go.mod", "go.sum", "go.work", "go.work.sum"],
        packages=set(re.findall(r"(?<=/)[\w-]+", "\n".join(direct))),
        checks=[*(candidate_for_tool(call, "", packages) for call in tools_in_use("Go", [sources], gates)), tests],
    )


def _go_patterns(workspace: str) -> list[str]:
    """`./...` stops at the edge of a module, so each module that go.work uses is named."""
    directives = re.findall(r"^\s*use\s*(\([^)]*\)|.+)", re.sub(r"//.*", "", workspace), re.MULTILINE)
    folders = [word for directive in directives for word in re.findall(r'"[^"]+"|[^\s()]+', directive)]
    return ["./" + posixpath.normpath(folder.strip('"') + "/...") for folder in folders] or ["./..."]


_TARGETS: dict[CheckType, tuple[str, ...]] = {
    "test": ("test", "tests", "check"),
    "lint": ("lint",),
    "typecheck": ("typecheck", "type-check"),
}


def make(top: Sources, covered: Collection[str]) -> Recipe | None:
    """The targets that check a project, unless they run a program of `covered`, as a language's own checks do."""
    if not top.has(*MAKEFILES):
        return None
    found = Recipe(language="Make", folders=[""], programs=["make"])
    for check_type, targets in _TARGETS.items():
        for target in (each for each in targets if make_script(top, each) is not None):
            calls = calls_in(f"make {target}", top)
            if any(call.name in covered for call in calls):
                break
            if why := next(filter(None, (call.why_unfit for call in calls)), None):
                found.notes.append(f"`make {target}` is not a check, since it {why}.")
                continue
            found.checks.append(candidate_for_calls(Check(type=check_type, command=f"make {target}"), calls, ["make"]))
            break
    can_build = make_script(top, "all") is not None and are_fit(calls_in("make all", top))
    if can_build and not found.checks and not covered:
        found.checks.append(candidate("build", "make all", "", "make"))
    return found
