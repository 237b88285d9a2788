"""The web board: a JSON view of the ledger for the page in `static/`. It holds no rules of its own."""
