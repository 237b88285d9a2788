"""Go: modules and workspaces."""

import posixpath
import re
import shlex

from charter.project.detect.recipe import Candidate, Recipe
from charter.project.detect.sources import Sources


def recipe(sources: Sources) -> Recipe | None:
    if not sources.has("go.mod", "go.work"):
        return None
    packages = shlex.join(_patterns(sources.text("go.work")))
    checks = [Candidate("test", f"go test {packages}")]
    automation = sources.automation()
    if re.search(r"\bgo vet\b", automation):
        checks.append(Candidate("lint", f"go vet {packages}"))
    if sources.matching("/.golangci.*") or "golangci-lint" in automation:
        checks.append(Candidate("lint", f"golangci-lint run --fix=false --allow-parallel-runners {packages}"))
    return Recipe(
        kind="Go",
        programs=["go"],
        setup=[] if sources.has("vendor/modules.txt") else ["go mod download"],
        inputs=["go.mod", "go.sum", "go.work", "go.work.sum"],
        checks=checks,
        tools=["go", "gotestsum", "golangci-lint"],
    )


def _patterns(workspace: str) -> list[str]:
    """`./...` stops at the edge of a module, so each module that go.work uses is named."""
    directives = re.findall(r"^\s*use\s*(\([^)]*\)|.+)", re.sub(r"//.*", "", workspace), re.MULTILINE)
    folders = [word for directive in directives for word in re.findall(r'"[^"]+"|[^\s()]+', directive)]
    return ["./" + posixpath.normpath(folder.strip('"') + "/...") for folder in folders] or ["./..."]
