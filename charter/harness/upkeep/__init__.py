"""`charter gc`: clearing away what finished work no longer needs."""
