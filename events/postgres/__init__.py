"""A log that PostgreSQL puts in one order for many hosts. Each host keeps the usual files as its mirror.

Only a ledger with a remote imports these modules, since psycopg is an extra and is slow to load.
"""
