package dyntools

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ownTools returns the makers of the sidecar's own tools, by name. Each tool is made when it is
// first needed, so that a start does not pay for it.
func ownTools() map[string]func() *Tool {
	lazily := func(build func() *Tool) func() *Tool {
		return sync.OnceValue(func() *Tool {
			t := build()
			t.own = true
			return t
		})
	}
	return map[string]func() *Tool{
		protocol.ToolCallTool:   lazily(callToolTool),
		protocol.ToolFindTools:  lazily(findToolsTool),
		protocol.ToolJobStatus:  lazily(jobStatusTool),
		protocol.ToolJobStop:    lazily(jobStopTool),
		protocol.ToolReadOutput: lazily(readOutputTool),
	}
}

func byName(a, b *Tool) int { return strings.Compare(a.name, b.name) }

// withOwnTools adds the sidecar's own tools to those of a declaration. A Codex thread gets them
// even if there is no other tool yet, unless its list rules out that there ever will be.
func withOwnTools(all snapshot, tools []*Tool, params protocol.DeclareParams) []*Tool {
	forCodex := params.Format != protocol.FormatResponses
	asked := func(t *Tool) bool { return slices.Contains(params.Tools, t.name) }
	own := slices.DeleteFunc(all.Fallbacks(), func(t *Tool) bool {
		return t.isFinder() && (!forCodex || params.ServeUnlisted && params.Tools != nil && !asked(t))
	})
	mayGrow := forCodex && (params.Tools == nil || len(params.Tools) > 0)
	if len(tools) == 0 && !mayGrow && !slices.ContainsFunc(own, asked) {
		return tools
	}
	return slices.SortedFunc(slices.Values(append(tools, own...)), byName)
}
