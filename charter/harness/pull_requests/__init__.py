"""Opening pull requests for published work, and following them to their end."""
