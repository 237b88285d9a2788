"""Moving the target: landing, publishing and reverting."""
