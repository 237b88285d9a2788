"""What every part of the harness is given: the run, and its hold on one packet."""
