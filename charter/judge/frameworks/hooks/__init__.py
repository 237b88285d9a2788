"""Code that runs inside a check, copied there as the package `charter_hooks`.

It uses only the standard library and relative imports. What a project's own interpreter loads must run on Python 3.8.
"""
