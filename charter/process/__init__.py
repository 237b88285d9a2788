"""Starting, watching and ending a process. Everything starts through `launcher`."""
