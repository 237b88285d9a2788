"""`charter check`: the judge's answer about a change that no packet made. Start at `checking.check`."""
