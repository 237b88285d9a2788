"""Events, people and counts in the words that a packet's story uses."""

from charter.audit.sentences import counted, describe, pinned, who

__all__ = ["counted", "describe", "pinned", "who"]
