// Command mcpgo serves echo with mark3labs/mcp-go. It turns on the validation of
// arguments, as that library recommends for new servers.
package main

import (
	"context"
	"log"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func echo(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	text, err := request.RequireString("text")
	if err != nil {
		return mcp.NewToolResultErrorFromErr("bad arguments", err), nil
	}
	return mcp.NewToolResultText(text), nil
}

func main() {
	s := server.NewMCPServer("echo", "1.0.0", server.WithToolCapabilities(false), server.WithInputSchemaValidation())
	s.AddTool(mcp.NewTool("echo",
		mcp.WithDescription("Return the given text unchanged."),
		mcp.WithString("text", mcp.Required(), mcp.Description("The text to return.")),
	), echo)
	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}
