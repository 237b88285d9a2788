"""Running an agent: its role, its prompt, its runner, and what it hands in."""
