"""The log: event types, the line format and its hash chain, segments and blobs."""
