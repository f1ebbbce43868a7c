"""Thin fronts over `Index`: an HTTP API with a search page, Dify's and OpenAI's APIs, and an MCP server."""
