"""`charter land`: taking some of the landed packets to another branch."""
