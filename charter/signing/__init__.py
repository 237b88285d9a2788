"""SSH signatures on approvals, checkpoints and receipts."""
