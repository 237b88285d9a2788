"""An open ledger: where it is, its settings, the one write path, and masking."""
