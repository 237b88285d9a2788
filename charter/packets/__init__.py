"""Adding, editing and listing packets, and how users see them."""
