"""How a caller follows a run."""


class Observer:
    """Hears what a run is doing, from any of its threads. Extend it, and override what you need."""

    def step(self, packet: str, text: str) -> None:
        """A packet's job moved on."""

    def output(self, packet: str, text: str) -> None:
        """Whole lines from an agent, readable and masked. They may hold control characters."""

    def finished(self, packet: str) -> None:
        """The packet's job is over."""

    def notice(self, text: str) -> None:
        """Something about the whole run."""

    def warn(self, text: str) -> None:
        """Something that a person should look at."""
