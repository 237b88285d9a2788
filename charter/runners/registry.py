"""From a runner's name to the runner: a table in charter.toml, a preset, or one on top of the other."""

from importlib.metadata import entry_points

from charter.events.errors import BadInput, CharterError
from charter.ledger.config import Config, RunnerSettings
from charter.ledger.inputs import suggestion
from charter.location import CONFIG_NAME
from charter.runners.acp import Acp
from charter.runners.base import Runner
from charter.runners.command import CommandRunner

GROUP = "charter.runners"
_PRESET_ONLY = ("preset", "program", "args", "agent_id")


def runner_names(config: Config) -> list[str]:
    return sorted({*config.runners, *entry_points(group=GROUP).names})


def load_runner(name: str, config: Config) -> Runner:
    settings = config.runners.get(name, RunnerSettings())
    table = f"{CONFIG_NAME}: [runners.{name}]"
    if settings.command is not None:
        _refuse_unused(settings, (*_PRESET_ONLY, "access", "allow", "acp"), f"{table} has a `command`")
        return CommandRunner(settings)
    if settings.acp is not None:
        _refuse_unused(settings, _PRESET_ONLY, f"{table} has `acp`")
        return Acp(settings)

    presets = entry_points(group=GROUP)
    preset = settings.preset or name
    if preset not in presets.names:
        if name not in config.runners:
            raise BadInput(f"There is no runner named {name!r}.", suggestion(name, runner_names(config)))
        if settings.preset:
            hint = suggestion(preset, sorted(presets.names))
            raise BadInput(f"{table} names the preset {preset!r}, which is not installed.", hint)
        hint = f"The presets are: {', '.join(sorted(presets.names))}."
        raise BadInput(f"{table} needs a `command` or a `preset`, since no preset has its name.", hint)
    try:
        runner: Runner = presets[preset].load()(settings)
    except CharterError:
        raise
    except Exception as error:  # another package's code
        raise CharterError(
            f"The preset {preset!r} ({presets[preset].value}) could not be loaded: {type(error).__name__}: {error}.",
            "Upgrade or reinstall the package that provides it.",
        ) from error
    return runner


def _refuse_unused(settings: RunnerSettings, keys: tuple[str, ...], because: str) -> None:
    for key in keys:
        if getattr(settings, key) != getattr(RunnerSettings(), key):
            raise BadInput(f"{because}, so `{key}` would do nothing.", "Remove one of the two.")
