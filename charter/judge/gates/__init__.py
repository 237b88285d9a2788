"""A gate is a function from a change, a policy and the checks to findings. It changes nothing."""
