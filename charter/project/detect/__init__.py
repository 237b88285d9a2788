"""`init --detect`: working out a project's settings from its files, trying them, and writing them down."""
