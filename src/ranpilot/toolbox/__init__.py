"""What an agent may ask about a network. Tickets and `ranpilot mcp` both use these tools."""
