"""What `init` detects: a project's settings, worked out from its files, tried, and written down."""
