"""Where agents work, and where checks run."""
