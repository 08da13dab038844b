// Package mcptools tests tools of type "mcp" from outside: against the real
// server-everything and server-filesystem, and through the command line.
package mcptools
