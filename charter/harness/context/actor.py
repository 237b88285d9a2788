"""The name under which the harness writes events that no person typed."""

ACTOR = "charter"
