"""The rules: pure functions from state to events. They touch no disk and start no process."""
