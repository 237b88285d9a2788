"""State as a fold of the log, and the disposable cache that holds it. A fold has no rule, clock or randomness."""
