"""Any agent that speaks the Agent Client Protocol. An adapter program talks to it, and prints events for Charter."""
