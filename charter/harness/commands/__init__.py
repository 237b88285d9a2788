"""The commands that act on one packet from outside a run: cancel, retry, approve, report, invoke and recheck."""
