package mcptools

import (
	"context"
	"fmt"
	"sync"
)

// Pool lets a toolset go on with the server of the one that it replaces, with all its sessions. Two
// toolsets of a pool share a server if their configs differ only in how its tools are served: in
// Description, Include, Exclude, Defaults, Shared and Tools. The server stops when the last is closed.
//
// The zero Pool is ready for use.
type Pool struct {
	mu       sync.Mutex
	toolsets map[string]*toolset // by [Config.poolKey]
}

// poolKey is the same for configs that can share a server.
func (c Config) poolKey() string {
	return fmt.Sprintf("%s %q %q %s %v %v %d",
		c.identity(), c.Revision, c.Cache, c.Scope, c.IdleTimeout, c.StartTimeout, c.MaxSessions)
}

// join gives a view the server that runs for its config, or else a new one.
func (p *Pool) join(v *view) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := v.config.poolKey()
	if running := p.toolsets[key]; running != nil && running.attach(v) {
		return
	}
	if p.toolsets == nil {
		p.toolsets = map[string]*toolset{}
	}
	p.toolsets[key] = newToolset(v.config)
	p.toolsets[key].attach(v)
}

// leave ends a view, and closes its server if that has no other.
func (p *Pool) leave(ctx context.Context, v *view) error {
	if last := v.toolset.detach(v); !last {
		return nil
	}
	p.mu.Lock()
	if key := v.config.poolKey(); p.toolsets[key] == v.toolset {
		delete(p.toolsets, key)
	}
	p.mu.Unlock()
	return v.toolset.close(ctx)
}
