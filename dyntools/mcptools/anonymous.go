package mcptools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// listAnonymously asks for the tools without a credential, if none are known yet.
//
// The model learns how to sign in only from a call that fails, so it needs a tool to call
// before the first sign-in. Many servers list their tools to anyone. For the others,
// [view.connectTool] is served.
func (t *toolset) listAnonymously(spare *instance, deadline time.Time) {
	t.mu.Lock()
	hasTools := len(t.known.Tools) > 0
	t.mu.Unlock()
	if hasTools {
		return
	}
	config := t.Config
	config.Connection = nil
	config.CheckStart = t.checkStart
	anonymous := newServer(config)
	anonymous.mu.Lock()
	in := anonymous.newInstanceLocked(spare.folder)
	anonymous.mu.Unlock()
	limited, cancel := context.WithDeadline(spare.ctx, deadline)
	defer cancel()
	tools, _, _ := in.list(limited) // The error to report is the missing credential.
	_ = anonymous.close(limited)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.known.Tools) == 0 && spare.ctx.Err() == nil {
		next := t.known.with(tools)
		next.ConnectTool = next.ConnectTool || len(tools.items) == 0
		t.anonymous = len(tools.items) > 0
		t.setListingLocked(next)
	}
}

// connectTool returns the tool that stands in for a server which lists nothing before a
// sign-in. It has the server's bare name. Its failure tells the model how to sign in, and
// calling it lets a person confirm a new credential.
func (v *view) connectTool() *dyntools.Tool {
	t := v.toolset
	const noArguments = `{"type":"object","properties":{},"additionalProperties":false}`
	description := "Connect to the MCP server " + t.Name + ", and name its tools. Call this if they are missing."
	return dyntools.NewTool(t.Name, description, json.RawMessage(noArguments), v.connect,
		dyntools.Type("mcp"), dyntools.ReadOnly(), dyntools.Uses(t.Connection))
}

// maxNamed is how many tools the connect tool names.
const maxNamed = 100

func (v *view) connect(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	t := v.toolset
	in, err := t.instanceFor(call)
	if err != nil {
		return dyntools.Result{}, t.unavailable(err)
	}
	defer in.release()
	if _, err := t.refresh(ctx, in); err != nil {
		return dyntools.Result{}, t.unavailable(err)
	}
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	var names []string
	for _, tool := range v.tools[:len(v.tools)-1] { // The connect tool itself is the last.
		names = append(names, tool.Name())
	}
	if more := len(names) - maxNamed; more > 0 {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", more))
	}
	opening := "Connected. These tools can be used now, through " + protocol.ToolFindTools + " and " +
		protocol.ToolCallTool + " if you are not shown them: "
	if call.MCP != nil { // Its host is told that the list has changed.
		opening = "Connected. The server has these tools: "
	}
	return dyntools.Text(opening + strings.Join(names, ", ")), nil
}
