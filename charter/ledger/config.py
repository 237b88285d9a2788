"""The settings in charter.toml. docs/reference/config.md is generated from the docstrings here."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from charter.events.errors import BadInput
from charter.events.packets import SandboxMode
from charter.events.work import Check, Complexity, Prove
from charter.ledger.inputs import read_text, typed
from charter.location import CONFIG_NAME
from charter.rules.validation import validate_check

MAX_CONFIG_BYTES = 1 << 20

ForgeKind = Literal["github", "gitea"]


class RunnerSettings(Struct, kw_only=True, frozen=True):
    """A runner of your own, or changes to a preset of the same name."""

    preset: str | None = None
    """The preset to start from. By default, the one with this table's name."""
    command: str | None = None
    """A shell command that takes the prompt on stdin, in place of a preset."""
    acp: str | None = None
    """A shell command that starts an Agent Client Protocol agent."""
    program: str | None = None
    """The preset's executable, if it is not on PATH by its usual name."""
    args: tuple[str, ...] = ()
    """More arguments for the preset's program."""
    env: dict[str, str] = {}
    """More environment variables."""
    model: str | None = None
    """The model, unless the role or `--model` names one."""
    access: Literal["edit", "shell", "full"] = "edit"
    """`edit`: files, Charter and the checks. `shell`: any command. `full`: no sandbox either."""
    allow: tuple[str, ...] = ()
    """More command prefixes that the agent may run with `edit` access."""
    agent_id: str | None = None
    """The Letta agent to use."""


class Role(Struct, kw_only=True, frozen=True):
    """An agent that packets can name. `dev`, `qa`, `architect` and `second` exist by default."""

    runner: str | None = None
    """This role's runner, in place of the project's."""
    prompt: str | None = None
    """What the prompt says first."""
    skills: tuple[str, ...] = ()
    """Folders with a SKILL.md, or folders of such folders."""
    models: dict[Complexity, str] = {}
    """A model for `simple`, `medium` and `complex` packets."""


class Price(Struct, kw_only=True, frozen=True):
    """US dollars for a million tokens of one model, for runners that report no cost."""

    input: Annotated[float, Meta(ge=0)]
    """Fresh input tokens."""
    output: Annotated[float, Meta(ge=0)]
    """Output tokens."""
    cache_read: float | None = None
    """Tokens read from the cache. By default, as `input`."""
    cache_write: float | None = None
    """Tokens written to the cache. By default, as `input`."""


class WorktreeSettings(Struct, kw_only=True, frozen=True):
    """Isolation and landing."""

    setup: str | None = None
    """A shell command that prepares a tree for an agent or for checks."""
    lock: str | None = None
    """A shell command that brings the lock files up to date. It runs on work that changes `setup_inputs`."""
    setup_inputs: tuple[str, ...] | None = None
    """Patterns of all the files that `setup` depends on. With this key, even empty, its result is reused."""
    build_caches: tuple[str, ...] = ("target",)
    """Names of ignored folders that a reused tree keeps from one packet to the next."""
    target: str = "charter/landed"
    """The branch that work lands on, unless `--into` names another."""
    publish: str | None = None
    """A shell command that publishes `$CHARTER_BRANCH`, for `pr` packets."""
    remote: str = "origin"
    """The git remote that code travels through when the ledger is shared."""


class ForgeSettings(Struct, kw_only=True, frozen=True):
    """Pull requests for `pr` packets. The address comes from the git remote, and the token from the environment."""

    kind: ForgeKind | None = None
    """`github`, or `gitea`, which is also for Forgejo."""
    url: Annotated[str, Meta(pattern="^https?://[^@?#\\s/]+(/[^@?#\\s]*)?$")] | None = None
    """The forge's home page, if the git remote does not lead to it."""
    base: str | None = None
    """The branch to merge into. By default `--into`, or else the remote's default branch."""
    rounds: Annotated[int, Meta(ge=0)] = 3
    """How many revisions comments and failed CI may start for one pull request."""
    poll_seconds: Annotated[float, Meta(gt=0)] = 60
    """How often a run looks at its pull requests."""


class SandboxSettings(Struct, kw_only=True, frozen=True):
    """What agents, checks and `setup` can reach. The sandbox is bubblewrap, on Linux."""

    mode: SandboxMode = "auto"
    """`auto`: guard the ledger and your repository if possible. `strict`: confine checks too, or do not run."""


class NotifySettings(Struct, kw_only=True, frozen=True):
    """How a run tells you that a packet needs you, that a runner is paused, or that it has ended."""

    command: str | None = None
    """A shell command that gets one JSON message on stdin."""
    quiet_seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 10
    """A message waits until there has been no news for this long."""
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=600)] = 30
    """How long the command may take."""


class Trust(Struct, kw_only=True, frozen=True):
    """Checks run as you, so commands that no person wrote wait for `charter approve`."""

    agent_commands: bool = False
    """Run commands in packets that agents create without approval."""
    imported_commands: bool = False
    """Run commands in imported packets without approval."""


class BackupSettings(Struct, kw_only=True, frozen=True):
    """The safety copy of the ledger, which outlives the clone."""

    enabled: bool = True
    """Whether to keep one."""
    folder: str | None = None
    """Where such copies go. By default, Charter's folder of user data."""


class Checkpoints(Struct, kw_only=True, frozen=True):
    """With both set, every run and approval leaves a signed checkpoint."""

    key: str | None = None
    """The SSH key to sign with."""
    folder: str | None = None
    """Where checkpoints go, outside the ledger."""


class ApprovalRule(Struct, kw_only=True, frozen=True):
    """Work on these paths waits for signed approvals. The rule and its signers are read from the work's base."""

    paths: Annotated[tuple[str, ...], Meta(min_length=1)]
    """Patterns, as in .gitignore."""
    count: Annotated[int, Meta(ge=1)] = 1
    """How many people must sign, who neither asked for the work nor did it."""
    signers: str = "allowed_signers"
    """An OpenSSH allowed-signers file in the repository."""


class Config(Struct, kw_only=True, frozen=True):
    """The top level of charter.toml."""

    runner: str | None = None
    """The runner for `--exec`. Charter never picks one by itself."""
    reviewer: str | None = None
    """The role that judges criteria which no check proves."""
    prove: Prove = "record"
    """Without a proof: `record` says so, `ask` asks once for a test, `require` waits for a person. Or `off`."""
    second_opinion: bool = False
    """Whether the role `second` solves each packet that changes code too, so that its tests judge the work."""
    spec_folders: tuple[str, ...] = ("spec",)
    """Where the spec documents are."""
    protected: tuple[str, ...] = ()
    """More files to treat as tests, in .gitignore's patterns. `!pattern` exempts."""
    mask: tuple[str, ...] = ()
    """Regular expressions to mask before anything is stored."""
    report_grace_seconds: Annotated[float, Meta(ge=0)] = 20
    """How long an agent may run on after it reports. While it prints, 3 times as long."""
    lease_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 60
    """On a team ledger, how long a silent worker keeps its packets."""
    checks: tuple[Check, ...] = ()
    """Checks for every packet."""
    approvals: tuple[ApprovalRule, ...] = ()
    """Which paths need whose signed approvals."""
    runners: dict[str, RunnerSettings] = {}
    agents: dict[str, Role] = {}
    prices: dict[str, Price] = {}
    worktree: WorktreeSettings = WorktreeSettings()
    forge: ForgeSettings = ForgeSettings()
    sandbox: SandboxSettings = SandboxSettings()
    notify: NotifySettings = NotifySettings()
    trust: Trust = Trust()
    checkpoints: Checkpoints = Checkpoints()
    backup: BackupSettings = BackupSettings()


def validate_approval_rule(rule: ApprovalRule, where: str) -> None:
    signers = Path(rule.signers)
    if signers.is_absolute() or ".." in signers.parts or rule.signers.startswith("~") or not signers.name:
        hint = "Commit the file, and give its path from the top of the repository."
        raise BadInput(f"{where}: the signers file {rule.signers!r} is not in the repository.", hint)
    if dotted := [pattern for pattern in rule.paths if pattern.startswith("./")]:
        raise BadInput(f"{where}: the approval path {dotted[0]!r} would match nothing.", "Leave out the dot.")


def load_config(root: Path | None) -> Config:
    if root is None or not (root / CONFIG_NAME).exists():
        return Config()
    import tomllib  # slow to load, and `show` and `report` do without it

    try:
        data = tomllib.loads(read_text(root / CONFIG_NAME, MAX_CONFIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG_NAME} is not valid TOML: {error}.", "Mend that line.") from None
    config = typed(data, Config, CONFIG_NAME) if data else Config()
    for index, check in enumerate(config.checks):
        validate_check(check, f"{CONFIG_NAME}: checks[{index}]")
    for rule in config.approvals:
        validate_approval_rule(rule, CONFIG_NAME)
    if config.forge != ForgeSettings() and not config.forge.kind:
        raise BadInput(f"{CONFIG_NAME}: [forge] has no `kind`.", 'Add kind = "github", or "gitea".')
    if config.forge.kind and config.worktree.publish:
        raise BadInput(f"{CONFIG_NAME} has both [forge] and a `publish` command.", "Keep one, or work is sent twice.")
    for pattern in config.mask:
        try:
            re.compile(pattern.encode())
        except re.error as error:
            raise BadInput(f"{CONFIG_NAME}: mask {pattern!r} is not a regular expression: {error}.") from None
    return config
