"""Gates look at a recorded tree and add findings to the evidence. `order` lists them."""
