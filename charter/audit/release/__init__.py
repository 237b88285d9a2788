"""The audit of a release: which checked work each commit is, and whether the right people approved it."""
