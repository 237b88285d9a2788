"""Every failure that Charter reports is one of these: a code, a message and a hint."""


class CharterError(Exception):
    """The request was refused, or the work could not be done."""

    exit_status = 1
    code = "refused"

    def __init__(self, message: str, hint: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        if code:
            self.code = code


class BadInput(CharterError):
    """An argument, field or file is wrong. Nothing was written."""

    exit_status = 2
    code = "bad_input"


class NothingReady(CharterError):
    """`next` found no packet that is ready."""

    exit_status = 3
    code = "nothing_ready"


class LedgerDamaged(CharterError):
    """Acknowledged history is missing or altered."""

    exit_status = 4
    code = "ledger_damaged"

    def __init__(self, problem: str, *, file: str, line: int | None = None, seq: int | None = None) -> None:
        place = file if line is None else f"{file}, line {line} (seq {seq})"
        super().__init__(
            f"The ledger is damaged at {place}: {problem}.",
            "Restore it from a backup, or run `charter doctor` to see what is left.",
        )
        self.problem = problem
        self.file = file
        self.line = line
        self.seq = seq

    @classmethod
    def at(cls, segment: int, seq: int, problem: str) -> "LedgerDamaged":
        return cls(problem, file=f"events/{segment:012d}.jsonl", line=seq - segment + 1, seq=seq)


class Unreachable(CharterError):
    """The server of a shared ledger cannot be asked."""

    code = "remote_unreachable"

    def __init__(self, url: str, cause: str) -> None:
        hint = "Nothing was recorded. Check the server, the network, and the password in ~/.pgpass or PGPASSWORD."
        super().__init__(f"Cannot reach {url}: {cause}.", hint)


class UpgradeNeeded(CharterError):
    """The log holds something that only a newer Charter understands."""

    code = "upgrade_needed"

    def __init__(self, found: str) -> None:
        super().__init__(f"This ledger was written by a newer Charter: {found}.", "Upgrade Charter.")
