"""`charter demo`: the real loop in a scratch repository, with a script in place of a model."""
