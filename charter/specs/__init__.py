"""The spec: reading its documents, attaching them to packets, and telling what is built."""
