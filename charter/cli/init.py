from charter import project
from charter.cli import output
from charter.cli.session import session
from charter.config import CONFIG_NAME
from charter.location import locate


def init() -> None:
    """Create the ledger and a commented charter.toml. Safe to repeat."""
    existed = locate().has_ledger
    with project.init(actor=session.actor) as ledger:
        ledger_id, directory = ledger.read(lambda state: state.ledger().id), ledger.location.directory
    if session.json:
        output.emit({"ledger": ledger_id, "directory": directory, "created": not existed})
        return
    output.say(f"{'The ledger is' if existed else 'Created a ledger'} in {output.clean(str(directory))}")
    if not existed:
        output.say(f"Settings are in {CONFIG_NAME}. Next:\n")
        output.say('  charter add "What to build" --test "how to check it"')
        output.say("  charter agent next --exec --runner claude")
