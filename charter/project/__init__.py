"""Setting a project up and keeping it well: `init`, `doctor`, the guide for agents, and sharing with a team."""
