"""The settings in charter.toml. docs/reference/config.md is generated from the descriptions here."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from charter.events.errors import BadInput
from charter.events.packets import SandboxMode
from charter.events.work import Check, Complexity, Prove
from charter.ledger.inputs import read_text, typed
from charter.rules.validation import validate_check

CONFIG_NAME = "charter.toml"
MAX_CONFIG_BYTES = 1 << 20

ForgeKind = Literal["github", "gitea"]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class RunnerSettings(Struct, kw_only=True, frozen=True):
    """A runner of your own, or changes to a preset of the same name."""

    preset: Annotated[str | None, _doc("The preset to start from. By default, the one with this table's name.")] = None
    command: Annotated[str | None, _doc("A shell command that takes the prompt on stdin, in place of a preset.")] = None
    acp: Annotated[str | None, _doc("A shell command that starts an Agent Client Protocol agent.")] = None
    program: Annotated[str | None, _doc("The preset's executable, if it is not on PATH by its usual name.")] = None
    args: Annotated[tuple[str, ...], _doc("More arguments for the preset's program.")] = ()
    env: Annotated[dict[str, str], _doc("More environment variables.")] = {}
    model: Annotated[str | None, _doc("The model, unless the role or `--model` names one.")] = None
    access: Annotated[
        Literal["edit", "shell", "full"],
        _doc("`edit`: files, Charter and the checks. `shell`: any command. `full`: no sandbox either."),
    ] = "edit"
    allow: Annotated[tuple[str, ...], _doc("More command prefixes that the agent may run with `edit` access.")] = ()
    agent_id: Annotated[str | None, _doc("The Letta agent to use.")] = None


class Role(Struct, kw_only=True, frozen=True):
    """An agent that packets can name. `dev`, `qa` and `architect` exist by default."""

    runner: Annotated[str | None, _doc("This role's runner, in place of the project's.")] = None
    prompt: Annotated[str | None, _doc("What the prompt says first.")] = None
    skills: Annotated[tuple[str, ...], _doc("Folders with a SKILL.md, or folders of such folders.")] = ()
    models: Annotated[dict[Complexity, str], _doc("A model for `simple`, `medium` and `complex` packets.")] = {}


class Price(Struct, kw_only=True, frozen=True):
    """US dollars for a million tokens of one model, for runners that report no cost."""

    input: Annotated[float, Meta(ge=0, description="Fresh input tokens.")]
    output: Annotated[float, Meta(ge=0, description="Output tokens.")]
    cache_read: Annotated[float | None, _doc("Tokens read from the cache. By default, as `input`.")] = None
    cache_write: Annotated[float | None, _doc("Tokens written to the cache. By default, as `input`.")] = None


class WorktreeSettings(Struct, kw_only=True, frozen=True):
    """Isolation and landing."""

    setup: Annotated[str | None, _doc("A shell command that prepares a tree for an agent or for checks.")] = None
    setup_inputs: Annotated[
        tuple[str, ...] | None,
        _doc("Patterns of all the files that `setup` depends on. With this key, even empty, its result is reused."),
    ] = None
    build_caches: Annotated[
        tuple[str, ...], _doc("Names of ignored folders that a reused tree keeps from one packet to the next.")
    ] = ("target",)
    target: Annotated[str, _doc("The branch that work lands on, unless `--into` names another.")] = "charter/landed"
    publish: Annotated[str | None, _doc("A shell command that publishes `$CHARTER_BRANCH`, for `pr` packets.")] = None
    remote: Annotated[str, _doc("The git remote that code travels through when the ledger is shared.")] = "origin"


class ForgeSettings(Struct, kw_only=True, frozen=True):
    """Pull requests for `pr` packets. The address comes from the git remote, and the token from the environment."""

    kind: Annotated[ForgeKind | None, _doc("`github`, or `gitea`, which is also for Forgejo.")] = None
    url: Annotated[
        Annotated[str, Meta(pattern="^https?://[^@?#\\s/]+(/[^@?#\\s]*)?$")] | None,
        _doc("The forge's home page, if the git remote does not lead to it."),
    ] = None
    base: Annotated[
        str | None, _doc("The branch to merge into. By default `--into`, or else the remote's default branch.")
    ] = None
    rounds: Annotated[
        int, Meta(ge=0, description="How many revisions comments and failed CI may start for one pull request.")
    ] = 3
    poll_seconds: Annotated[float, Meta(gt=0, description="How often a run looks at its pull requests.")] = 60


class SandboxSettings(Struct, kw_only=True, frozen=True):
    """What agents, checks and `setup` can reach. The sandbox is bubblewrap, on Linux."""

    mode: Annotated[
        SandboxMode,
        _doc("`auto`: guard the ledger and your repository if possible. `strict`: confine checks too, or do not run."),
    ] = "off"


class NotifySettings(Struct, kw_only=True, frozen=True):
    """How a run tells you that a packet needs you, that a runner is paused, or that it has ended."""

    command: Annotated[str | None, _doc("A shell command that gets one JSON message on stdin.")] = None
    quiet_seconds: Annotated[
        float, Meta(ge=0.1, le=3600, description="A message waits until there has been no news for this long.")
    ] = 10
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=600, description="How long the command may take.")] = 30


class Trust(Struct, kw_only=True, frozen=True):
    """Checks run as you, so commands that no person wrote wait for `charter approve`."""

    agent_commands: Annotated[bool, _doc("Run commands in packets that agents create without approval.")] = False
    imported_commands: Annotated[bool, _doc("Run commands in imported packets without approval.")] = False


class Checkpoints(Struct, kw_only=True, frozen=True):
    """With both set, every run and approval leaves a signed checkpoint."""

    key: Annotated[str | None, _doc("The SSH key to sign with.")] = None
    folder: Annotated[str | None, _doc("Where checkpoints go, outside the ledger.")] = None


class ApprovalRule(Struct, kw_only=True, frozen=True):
    """Work on these paths waits for signed approvals. The rule and its signers are read from the work's base."""

    paths: Annotated[tuple[str, ...], Meta(min_length=1, description="Patterns, as in .gitignore.")]
    count: Annotated[int, Meta(ge=1, description="How many people must sign, other than the requester.")] = 1
    signers: Annotated[str, _doc("An OpenSSH allowed-signers file in the repository.")] = "allowed_signers"


class Config(Struct, kw_only=True, frozen=True):
    """The top level of charter.toml."""

    runner: Annotated[str | None, _doc("The runner for `--exec`. Charter never picks one by itself.")] = None
    reviewer: Annotated[str | None, _doc("The role that judges criteria which no check proves.")] = None
    prove: Annotated[
        Prove,
        _doc("Without a proof: `record` says so, `ask` asks once for a test, `require` waits for a person. Or `off`."),
    ] = "record"
    spec_folders: Annotated[tuple[str, ...], _doc("Where the spec documents are.")] = ("spec",)
    protected: Annotated[
        tuple[str, ...], _doc("More files to treat as tests, in .gitignore's patterns. `!pattern` exempts.")
    ] = ()
    mask: Annotated[tuple[str, ...], _doc("Regular expressions to mask before anything is stored.")] = ()
    report_grace_seconds: Annotated[
        float,
        Meta(ge=0, description="How long an agent may run on after it reports. While it prints, 3 times as long."),
    ] = 20
    lease_seconds: Annotated[
        float, Meta(ge=1, le=86_400, description="On a team ledger, how long a silent worker keeps its packets.")
    ] = 60
    checks: Annotated[tuple[Check, ...], _doc("Checks for every packet.")] = ()
    approvals: Annotated[tuple[ApprovalRule, ...], _doc("Which paths need whose signed approvals.")] = ()
    runners: dict[str, RunnerSettings] = {}
    agents: dict[str, Role] = {}
    prices: dict[str, Price] = {}
    worktree: WorktreeSettings = WorktreeSettings()
    forge: ForgeSettings = ForgeSettings()
    sandbox: SandboxSettings = SandboxSettings()
    notify: NotifySettings = NotifySettings()
    trust: Trust = Trust()
    checkpoints: Checkpoints = Checkpoints()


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
    try:
        data = tomllib.loads(read_text(root / CONFIG_NAME, MAX_CONFIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG_NAME} is not valid TOML: {error}.", "Mend that line.") from None
    config = typed(data, Config, CONFIG_NAME)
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
