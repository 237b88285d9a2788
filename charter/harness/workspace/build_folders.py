"""Build folders that the user shares between projects. In one of them, a job could run another job's binary."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path

_CARGO_SETTINGS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def own_build_folders(tree: Path, scratch: Path) -> dict[str, str]:
    """Variables that give a tree its own. Cargo lets them win over its settings files."""
    shared = {name for name in _CARGO_SETTINGS.values() if os.environ.get(name)}
    if os.environ.get("CARGO_BUILD_TARGET_DIR"):
        shared.add("CARGO_TARGET_DIR")
    users = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for folder in (users, tree / ".cargo"):
        with suppress(OSError, tomllib.TOMLDecodeError, UnicodeError):
            build = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8")).get("build", {})
            for key, name in _CARGO_SETTINGS.items():
                if key in build and not (folder.parent / build[key]).resolve().is_relative_to(tree):
                    shared.add(name)
    return {name: str(scratch / name.lower()) for name in shared}
