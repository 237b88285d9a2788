"""Which runner and which model an agent gets."""

from msgspec import Struct
from msgspec.structs import replace

from charter.events.errors import BadInput
from charter.events.work import Complexity
from charter.harness.agent.pauses import cannot_run
from charter.harness.agent.roles import role_of
from charter.ledger.config import Config, RunnerSettings
from charter.runners.base import Runner
from charter.runners.command import Command
from charter.runners.registry import load_runner


class RunnerChoice(Struct, kw_only=True, frozen=True):
    """What the user named for this run. It goes before the roles' runners and the project's."""

    runner: str | None = None
    agent_command: str | None = None
    letta_agent: str | None = None
    model: str | None = None


class Assignment(Struct):
    name: str
    runner: Runner
    model: str | None

    def require_usable(self) -> None:
        if problem := self.runner.problem():
            raise cannot_run(self.name, problem, "missing")


class Assigner:
    """It goes by one version of the settings."""

    def __init__(self, config: Config, choice: RunnerChoice) -> None:
        if sum(each is not None for each in (choice.runner, choice.agent_command, choice.letta_agent)) > 1:
            raise BadInput("--runner, --agent-command and --letta-agent each name the runner.", "Give one of them.")
        self._config = config
        self._model = choice.model
        self._named = choice.runner
        self._loaded: dict[str, Runner] = {}
        if choice.agent_command is not None:
            self._named = "command"
            self._loaded["command"] = Command(RunnerSettings(command=choice.agent_command))
        elif choice.letta_agent is not None:
            letta = replace(config.runners.get("letta", RunnerSettings()), agent_id=choice.letta_agent)
            self._named = "letta"
            self._config = replace(config, runners={**config.runners, "letta": letta})

    def assign(self, agent: str, complexity: Complexity, *, own_runner_first: bool = False) -> Assignment:
        config, role = self._config, role_of(self._config, agent)
        keeps_own = own_runner_first and role.runner
        name = role.runner if keeps_own else self._named or role.runner or config.runner
        if not name:
            raise BadInput(
                f"No runner is named for the agent {agent!r}, and Charter never picks one.",
                "Give --runner claude or --agent-command CMD, or set `runner` in charter.toml.",
                code="no_runner",
            )
        runner = self._loaded.get(name) or self._loaded.setdefault(name, load_runner(name, config))
        by_user = None if keeps_own else self._model
        by_role = role.models.get(complexity) if role.runner in (None, name) else None
        return Assignment(name, runner, by_user or by_role or config.runners.get(name, RunnerSettings()).model)
