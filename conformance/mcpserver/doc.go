// Package mcpserver tests `toolsidecar mcp` from outside: with the MCP TypeScript
// client, and through signals and restarts.
package mcpserver
