package mcpserver

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// startPatience is how long after the server's own start a request may wait for wrapped
// servers that are starting. So one that hangs holds up the others only at first.
const startPatience = 10 * time.Second

// catalog is a copy of the runtime's list of tools that can be read without waiting. It is
// made when it is first wanted, and is empty until every toolset has found its tools.
type catalog struct {
	rt      *dyntools.Runtime
	onLoad  func() // is called after each load, in the manner of the runtime's events
	started time.Time
	wanted  atomic.Bool
	tools   atomic.Pointer[[]protocol.Tool] // sorted by name
	loaded  chan struct{}
	once    sync.Once
}

// want has the catalog made, and kept up to date from then on.
func (k *catalog) want() {
	if !k.wanted.Load() && !k.wanted.Swap(true) {
		k.reload()
	}
}

// reload follows a change of the tools. The old copy serves until the new one is there.
func (k *catalog) reload() {
	if !k.wanted.Load() {
		return
	}
	k.rt.AllTools().Then(func(list protocol.ToolList, _ error) { // It fails only when the runtime has ended.
		k.tools.Store(&list.Tools)
		k.once.Do(func() { close(k.loaded) })
		k.onLoad()
	})
}

// await returns when the catalog is there, ctx has ended, or [startPatience] is over.
func (k *catalog) await(ctx context.Context) {
	k.want()
	select {
	case <-k.loaded:
	case <-time.After(time.Until(k.started.Add(startPatience))):
	case <-ctx.Done():
	}
}

func (k *catalog) isLoaded() bool { return k.tools.Load() != nil }

func (k *catalog) all() []protocol.Tool {
	if tools := k.tools.Load(); tools != nil {
		return *tools
	}
	return nil
}

// tool returns nil for a tool that is not known.
func (k *catalog) tool(name string) *protocol.Tool {
	tools := k.all()
	i, found := slices.BinarySearchFunc(tools, name, func(t protocol.Tool, name string) int {
		return cmp.Compare(t.Name, name)
	})
	if !found {
		return nil
	}
	return &tools[i]
}

func (k *catalog) hasToolOf(server string) bool {
	return slices.ContainsFunc(k.all(), func(t protocol.Tool) bool {
		return t.MCP != nil && strings.HasPrefix(t.Name, server+"_")
	})
}
