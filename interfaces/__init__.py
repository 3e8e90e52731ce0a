"""The ways to use a store from outside: the command line, the MCP server, the audit page and LangGraph."""
