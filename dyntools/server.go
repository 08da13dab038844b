package dyntools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has what a toolset that wraps an MCP server needs of the runtime, beside its tools.

// Servers describes the wrapped MCP servers, in the order of their toolsets. It does not
// wait, so a server that is still starting is as an earlier run saw it, or has only its
// name. Once [Runtime.Tools] has replied, each has started or has been given up on.
func (rt *Runtime) Servers() []protocol.MCPServer { return rt.ServersIn("") }

// ServersIn is [Runtime.Servers] for a thread that works in a folder. A project's server is left out
// if the user has one of its name.
func (rt *Runtime) ServersIn(cwd string) []protocol.MCPServer {
	var servers []protocol.MCPServer
	for _, set := range rt.toolsetsIn(cwd) {
		if set.Server == nil {
			continue
		}
		server := set.Server()
		if !slices.ContainsFunc(servers, func(other protocol.MCPServer) bool { return other.Name == server.Name }) {
			server.Instructions = rt.options.Secrets.Mask(server.Instructions)
			servers = append(servers, server)
		}
	}
	return servers
}

// instructions returns what a model is told of a toolset's tools, or "".
func (set Toolset) instructions(secrets *Secrets) string {
	if set.Server == nil {
		return set.Usage
	}
	server := set.Server()
	if server.Instructions == "" {
		return set.Usage
	}
	const format = "%s\n\nThe MCP server %s, whose tools begin with %[2]s_, gives these instructions:\n%s"
	return strings.TrimSpace(fmt.Sprintf(format, set.Usage, server.Name, secrets.Mask(server.Instructions)))
}

// Wrapped marks a tool as one of a wrapped MCP server, and says what an MCP host is shown of it.
func Wrapped(about protocol.MCPTool) Option { return func(t *Tool) { t.wrapped = &about } }

// NewRelay returns a tool that passes an MCP host's request, such as resources/read, on to
// a wrapped server. So that request takes the call path. A relay is read-only, no list shows
// it, and only an MCP host can call it. It takes any object, and its name need not suit Codex.
func NewRelay(name string, run Handler, options ...Option) *Tool {
	inForeground := func(t *Tool) { t.background = false }    // Its request cannot take a job's handle.
	const input = `{"type":"object","properties":{"uri":{}}}` // So a rule can name a resource.
	t := NewTool("relay", "", []byte(input), run, append(slices.Clip(options), inForeground)...)
	t.name = name
	t.relay = true
	t.readOnly = true
	t.callers = []protocol.CallerType{protocol.Direct}
	return t
}

// Ungated undoes a tool's approval, its rules and its input guardrails.
func Ungated() Option {
	return func(t *Tool) {
		t.approval = nil
		t.policy = policy{}
		t.inputGuardrails = nil
	}
}

// withoutRelays returns the tools of a snapshot that lists show, by name.
func withoutRelays(tools snapshot) []*Tool {
	return slices.DeleteFunc(tools.Sorted(), func(t *Tool) bool { return t.relay })
}

// Checked is what a tool has said, once it is masked and past the output guardrails. A
// wrapped server's own message is put together again from it.
type Checked struct {
	Content    []Content
	Structured []byte
	// Guarded says that the tool has output guardrails. What they have not seen must then
	// be left out.
	Guarded bool
	// Mask masks the rest of the message, which is JSON. It is nil if there are no secrets.
	Mask func(value []byte) []byte
}

// check masks what has passed the guardrails.
func (x *execution) check(result Result) Checked {
	secrets := x.rt.options.Secrets
	result = secrets.maskResult(result)
	checked := Checked{
		Content:    result.Content,
		Structured: result.Structured,
		Guarded:    len(x.tool.outputGuardrails) > 0,
	}
	if secrets.set().Longest() > 0 {
		checked.Mask = secrets.set().JSON
	}
	return checked
}

// Report is a notification of a wrapped server, such as progress or a log message.
type Report struct {
	// Content is all of its free text. The first piece is its message.
	Content []Content
	// Structured is set if the message is the text of a JSON value, which guardrails then get too.
	Structured []byte
	// MCP returns the notification for an MCP host. It gets as many pieces as Content has.
	MCP func(Checked) protocol.MCPReport
}

// Report is [Call.Progress] for a wrapped server's notification.
func (c *Call) Report(report Report) {
	x := c.execution
	if x == nil || c.guarding {
		return
	}
	checked, ok := x.checkReport(report)
	if !ok {
		return
	}
	progress := protocol.Progress{Message: x.rt.shaper.cut(checked.Content[0])}
	if x.call.MCP != nil {
		progress.MCP = new(report.MCP(checked))
	}
	x.live.Progress(progress)
}

// checkReport reports false if a guardrail has withheld the report, or changed its shape.
func (x *execution) checkReport(report Report) (Checked, bool) {
	output, err := x.guardOutput(Output{Kind: OutputProgress, Content: report.Content, Structured: report.Structured})
	if err != nil || len(output.Content) != len(report.Content) {
		return Checked{}, false
	}
	return x.check(Result{Content: output.Content}), true
}

// Notice is a notification of a wrapped server that belongs to no call.
type Notice struct {
	Report
	// Session is as in a [protocol.MCPNotice].
	Session string
	// Guard is the tool whose output guardrails check it.
	Guard *Tool
}

// passNotices passes a toolset's notices to the host, until ctx ends.
func (rt *Runtime) passNotices(ctx context.Context, set Toolset) {
	for {
		select {
		case notice := <-set.Notices:
			rt.passNotice(ctx, set.Server().Name, notice)
		case <-ctx.Done():
			return
		}
	}
}

// passNotice returns once the host has taken the notice, so that no queue grows.
func (rt *Runtime) passNotice(ctx context.Context, server string, notice Notice) {
	wanted := false
	rt.listeners.each(func(e *Events) { wanted = wanted || e.MCPNotice != nil })
	if !wanted {
		return
	}
	x := &execution{work: &work{rt: rt}, definition: definition{tool: notice.Guard}, ctx: ctx}
	x.call = Call{ThreadID: notice.Session, Tool: notice.Guard.name, Cwd: rt.cwd, Arguments: []byte("{}"), execution: x}
	checked, ok := x.checkReport(notice.Report)
	if !ok {
		return
	}
	report := notice.MCP(checked)
	event := protocol.MCPNotice{Server: server, Session: notice.Session, Method: report.Method, Params: report.Params}
	taken := make(chan struct{})
	rt.Post(len(report.Params), func() {
		rt.listeners.each(func(e *Events) { tell(e.MCPNotice, event) })
		close(taken)
	})
	select {
	case <-taken:
	case <-ctx.Done():
	}
}
