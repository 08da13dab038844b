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
		protocol.ToolJobStatus:  lazily(jobStatusTool),
		protocol.ToolJobStop:    lazily(jobStopTool),
		protocol.ToolReadOutput: lazily(readOutputTool),
	}
}

func byName(a, b *Tool) int { return strings.Compare(a.name, b.name) }

func isOwn(t *Tool) bool { return t.own }

// withOwnTools adds the sidecar's own tools to those of a declaration. A declaration that has
// no tool, and that asks for none of them, stays empty.
func withOwnTools(all snapshot, tools []*Tool, params protocol.DeclareParams) []*Tool {
	own := all.Fallbacks()
	asked := func(t *Tool) bool { return slices.Contains(params.Tools, t.name) }
	if len(tools) == 0 && !slices.ContainsFunc(own, asked) {
		return tools
	}
	return slices.SortedFunc(slices.Values(append(tools, own...)), byName)
}
