"""Rust: Cargo packages and workspaces."""

import re

from charter.project.detect.recipe import Candidate, Recipe, frozen_if_possible
from charter.project.detect.sources import Sources, table


def recipe(sources: Sources) -> Recipe | None:
    if not sources.has("Cargo.toml"):
        return None
    manifest = sources.toml("Cargo.toml")
    takes_all_members = "workspace" in manifest and "default-members" not in table(manifest, "workspace")
    scope = " --workspace" if takes_all_members else ""
    checks = [Candidate("test", f"cargo test{scope} --no-fail-fast")]
    in_ci = re.findall(r"\bcargo (?:\+\S+ )?clippy\b.*", sources.automation())
    has_lints = table(manifest, "lints", "clippy") or table(manifest, "workspace", "lints", "clippy")
    if in_ci or has_lints or sources.has("clippy.toml", ".clippy.toml"):
        denies = any(re.search(r"(-D|--deny)[ =]?warnings", line) for line in in_ci)
        checks.append(Candidate("lint", f"cargo clippy{scope}" + (" -- -D warnings" if denies else "")))
    is_locked = sources.has("Cargo.lock")
    return Recipe(
        kind="Rust",
        programs=["cargo"],
        setup=[frozen_if_possible("cargo fetch --locked", "cargo fetch") if is_locked else "cargo fetch"],
        inputs=["Cargo.toml", "Cargo.lock", ".cargo/", "rust-toolchain*"],
        caches=["target"],
        checks=checks,
        tools=["cargo"],
    )
