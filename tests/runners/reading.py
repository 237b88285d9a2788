"""Putting output through a runner's stream, as the harness does."""

import io
import json
from pathlib import Path

from charter.ledger.config import Config, RunnerSettings
from charter.runners.base import Launch
from charter.runners.command import CommandRunner
from charter.runners.registry import load_runner

PRESETS = ("claude", "codex", "gemini", "letta", "opencode")
TRANSCRIPTS = Path(__file__).with_name("transcripts")
LIMIT = "You've hit your limit · resets 5pm (Europe/Vilnius)"


def runner(name, **settings):
    if name == "plain":
        return CommandRunner(RunnerSettings(**{"command": "agent", **settings}))
    if name == "acp":
        settings = {"acp": "agent", **settings}
    return load_runner(name, Config(runners={name: RunnerSettings(**settings)}))


def launch(**fields):
    paths = {"workdir": "/w", "inbox": "/state/in", "prompt_file": "/state/prompt.md", "charter": "/venv/bin/charter"}
    return Launch(**{name: Path(path) for name, path in paths.items()} | fields)


def transcript(case):
    return (TRANSCRIPTS / (case if "." in case else f"{case}.jsonl")).read_bytes()


def json_lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def watch(name, stdout, exit_code=0, stderr=""):
    """What a person sees, and the outcome."""
    stream = runner(name).stream()
    shown = "".join(map(stream.feed, io.BytesIO(stdout.encode() if isinstance(stdout, str) else stdout)))
    return shown, stream.finish(exit_code, stderr)


def outcome(name, stdout, exit_code=0, stderr=""):
    return watch(name, stdout, exit_code, stderr)[1]
