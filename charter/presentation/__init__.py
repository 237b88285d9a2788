"""What the doors share besides the API: words, constants, and the parsing of what a user types.

Nothing here reads or writes a ledger. Where a lower layer needs the same thing, it is defined there and named here.
"""
