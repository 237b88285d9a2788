"""One packet's way to DONE: `loop` repeats `attempt`, `judge` and `act`."""
