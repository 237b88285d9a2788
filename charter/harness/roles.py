"""Agents as roles: what each is told first, and its skills."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from charter.events.errors import BadInput
from charter.ledger.config import Config, Role
from charter.ledger.inputs import read_text
from charter.location import CONFIG_NAME
from charter.projections.packets import PacketState
from charter.rules.attempts import is_planning

ARCHITECT = "architect"
SECOND = "second"
MAX_SKILL_BYTES = 1 << 20

DEFAULT_PROMPTS = {
    "dev": "You are a software developer. Make the change that the packet asks for, whole and no larger than it needs "
    "to be, in the style of the code around it.",
    "qa": "You are a tester. Find out whether the work does what it should, by running it and by trying the cases "
    "that its author missed. Say exactly what is wrong, and how to see it.",
    SECOND: "You are a software developer. Make the change that the packet asks for, and write tests for it where the "
    "checks will run them. Test what the packet asks for, with its edge cases, through the names that it gives or that "
    "exist already, and assert nothing that it leaves open.",
    ARCHITECT: "You are a software architect. Read the code first, then decide how the work should be done and how "
    "it divides into parts that can each be built and checked alone.",
}


def agent_for(packet: PacketState) -> str:
    """The role that works on a packet next."""
    return ARCHITECT if is_planning(packet) else packet.work.agent


def role_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*DEFAULT_PROMPTS, *config.agents]))


def role_of(config: Config, agent: str) -> Role:
    role = config.agents.get(agent, Role())
    return replace(role, prompt=role.prompt or DEFAULT_PROMPTS.get(agent, f"You are the agent {agent!r}."))


def skills_of(root: Path, role: Role) -> Iterator[tuple[Path, str]]:
    """Each skill's folder and text."""
    for name in role.skills:
        folder = root / Path(name).expanduser()
        files = [folder / "SKILL.md"] if (folder / "SKILL.md").is_file() else sorted(folder.glob("*/SKILL.md"))
        if not files:
            raise BadInput(f"{CONFIG_NAME}: the skill folder {name!r} has no SKILL.md.", "Mend the role's `skills`.")
        for file in files:
            yield file.parent, read_text(file, MAX_SKILL_BYTES)
