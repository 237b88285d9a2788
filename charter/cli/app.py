"""Finding the command, and turning every failure into an `Error:` line, a `Hint:` line and an exit status."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from charter import BadInput, CharterError
from charter.cli import output
from charter.cli.commands import COMMANDS, GROUPS, SUBCOMMANDS, CommandEntry
from charter.cli.options import with_groups_spread
from charter.cli.session import session
from charter.presentation import suggestion
from charter.version import __version__

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class Commands(TyperGroup):
    """A group that builds a command only when it is asked for."""

    def __init__(self, name: str, groups: dict[str, dict[str, CommandEntry]], help: str) -> None:
        super().__init__(
            name=name,
            help=help,
            params=_everywhere(),
            rich_markup_mode=None,
            context_settings=_SETTINGS,
            invoke_without_command=True,
            callback=self._help_if_bare,
        )
        self._groups = groups
        self._entries = {name: entry for group in groups.values() for name, entry in group.items()}
        self._context: typer.Context | None = None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._context = ctx
        return super().parse_args(ctx, args)

    def _help_if_bare(self) -> None:
        if self._context and self._context.invoked_subcommand is None:
            output.say(self._context.get_help())

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self._entries)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self._entries:
            if ctx.resilient_parsing:
                return None
            raise BadInput(f"There is no command {cmd_name!r}.", suggestion(cmd_name, self._entries), code="usage")
        target, summary, example = self._entries[cmd_name]
        if not target:
            return Commands(cmd_name, {"Commands": SUBCOMMANDS[cmd_name]}, f"{summary}.")
        module, function = target.split(":")
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        register = app.command(cmd_name, short_help=summary, epilog=f"Example: charter {example}")
        register(with_groups_spread(getattr(import_module(f"charter.cli.{module}"), function)))
        command = typer.main.get_command(app)
        command.params += _everywhere()
        gc.freeze()
        gc.set_threshold(50_000)  # a pass over the log makes many objects, and no cycles
        gc.enable()
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, entries in self._groups.items():
            with formatter.section(title):
                for name, (_, summary, example) in entries.items():
                    formatter.write(f"  {name:<11} {summary:<39} charter {example}\n")


def _everywhere() -> list[Any]:
    def remember(ctx: Any, param: Any, value: Any) -> None:
        if value:
            setattr(session, param.name, value)

    shared: dict[str, Any] = {"expose_value": False, "callback": remember}
    return [
        TyperOption(param_decls=["--json"], is_flag=True, help="Print JSON, and nothing else on stdout.", **shared),
        TyperOption(param_decls=["--actor"], metavar="NAME", help="Who acts. Also CHARTER_ACTOR.", **shared),
    ]


def root() -> Commands:
    def version(ctx: Any, param: Any, wanted: bool) -> None:
        if wanted and not ctx.resilient_parsing:
            output.say(f"charter {__version__}")
            raise typer.Exit

    def completion(ctx: Any, param: Any, shell: str | None) -> None:
        if shell is not None and not ctx.resilient_parsing:
            from charter.cli.completion import script

            output.say(script(shell))
            raise typer.Exit

    app = Commands("charter", GROUPS, "Hand work packets to coding agents, check the result, and keep the record.")
    flag: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False}
    app.params.append(TyperOption(param_decls=["--version"], callback=version, help="Print the version.", **flag))
    about: dict[str, Any] = {"metavar": "SHELL", "help": "Print the tab completion script for bash, zsh or fish."}
    app.params.append(TyperOption(param_decls=["--completion"], callback=completion, expose_value=False, **about))
    return app


def run(args: list[str]) -> int:
    session.json = False
    try:
        try:
            if os.environ.get("_CHARTER_COMPLETE"):
                from charter.cli.completion import complete

                complete(root(), args)
                return 0
            status = root().main(args, prog_name="charter", standalone_mode=False)
            sys.stdout.flush()
            return status if isinstance(status, int) else 0
        finally:
            session.close()
    except CharterError as error:
        return _fail(error, args)
    except typer.TyperException as error:
        command = next((arg for arg in args if arg in COMMANDS), "")
        hint = f"See `charter {command} --help`.".replace("  ", " ")
        return _fail(BadInput(error.format_message(), hint, code="usage"), args)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
        return 1
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        message = f"{error.strerror or error}{place}."
        return _fail(CharterError(message, "Check the path, its permissions and the free space.", code="system"), args)
    except Exception as error:
        if os.environ.get("CHARTER_DEBUG"):
            raise
        hint = "This is a fault in Charter. CHARTER_DEBUG=1 shows where."
        return _fail(CharterError(f"{type(error).__name__}: {error}", hint, code="internal"), args)


def _fail(error: CharterError, args: list[str]) -> int:
    hint = error.hint or "Nothing was changed."
    if "check" in args and "--hook" in args:  # a coding client takes the status 2 for a block
        output.emit({"systemMessage": f"Charter did not check this work. {error.message} {hint}"})
        return 0
    if session.json or "--json" in args:  # a usage error comes before the flag is read
        output.emit({"error": {"code": error.code, "message": error.message, "hint": hint}})
    else:
        output.complain(error.message, hint)
    return error.exit_status
