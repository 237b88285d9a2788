"""Charter for agents, over MCP. The tools call the Python API and hold no rules of their own."""
