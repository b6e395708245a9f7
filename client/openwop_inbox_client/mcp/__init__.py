"""`openwop-gate mcp`: tools that ask people, and a guard in front of another MCP server."""
