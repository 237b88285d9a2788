"""For auditors: read the log, replay it, check it, and prove it to a stranger."""
