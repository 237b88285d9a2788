"""A run: it gives out jobs, checks the base and recovers what dead runs left."""
