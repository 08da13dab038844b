package dyntools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Toolset is a group of tools that share something which must be closed.
type Toolset struct {
	// Name is unique among a runtime's toolsets.
	Name string
	// About may be nil. It describes the toolset in a language such as "uk", or else
	// in English, and must not block. The runtime fills in what it leaves out.
	About func(language string) protocol.Toolset
	// Usage tells the model, in at most 850 bytes, how the tools work together. It is
	// part of the instructions of each declaration that has one of them.
	Usage string
	// Secrets are added to the runtime's.
	Secrets []string
	// Open returns the tools. If it fails, it cleans up after itself.
	Open func(ctx context.Context) ([]*Tool, error)
	// Watch may be nil. It is for tools that take time to find, or that change. It
	// runs on a goroutine of its own until ctx ends, just before Close, and each
	// call of update replaces the toolset's tools. Lists, declarations and calls
	// of unknown tools wait for its first update, so that must come soon, even if
	// it only repeats what Open returned. A tool of such a toolset that is faulty,
	// or whose name is taken, is left out with a warning.
	Watch func(ctx context.Context, update func([]*Tool))
	// Stale may be nil, and must not block. It is asked before a list, a
	// declaration or a call of an unknown tool. If it reports true, these wait for
	// Watch's next update, as they do for its first.
	Stale func() bool
	// Close may be nil. It is called once, after the calls have been drained, or
	// when a later step of start-up fails.
	Close func(ctx context.Context) error
}

// snapshot is a runtime's tools at one moment.
type snapshot = *registry.Snapshot[*Tool]

// openTools returns a registry that must be closed, even with an error.
func openTools(ctx context.Context, options Options) (*registry.Registry[*Tool], error) {
	rules := registry.Rules[*Tool]{
		Check: func(t *Tool) (string, error) {
			if t == nil || t.run == nil && t.err == nil {
				return "", errors.New("a tool must come from Func or NewTool")
			}
			return t.name, t.Check()
		},
		Version: (*Tool).version,
		Link: func(tools []*Tool, partial bool) (map[string]*Tool, error) {
			return link(tools, options.Programmatic, partial)
		},
	}
	var sets []registry.Toolset[*Tool]
	for _, set := range options.Toolsets {
		for _, secret := range set.Secrets {
			options.Secrets.Add(secret)
		}
		sets = append(sets, registry.Toolset[*Tool]{
			Name: set.Name, Open: set.open, Watch: set.Watch, Stale: set.Stale, Close: set.Close,
		})
	}
	return registry.Open(ctx, rules, options.Log, options.Tools, sets)
}

func (set Toolset) open(ctx context.Context) ([]*Tool, error) {
	switch {
	case set.Name == "" || set.Open == nil:
		return nil, errors.New("it needs a Name and an Open")
	case len(set.Usage) > maxUsage:
		return nil, fmt.Errorf("its usage note has %d bytes, and the limit is %d", len(set.Usage), maxUsage)
	}
	return set.Open(ctx)
}

// toolOrGone returns the tool of a stored call.
func toolOrGone(tools snapshot, name string) *Tool {
	if t := tools.Tool(name); t != nil {
		return t
	}
	return &Tool{name: name, gone: true}
}

// ConfigError is a fault in the config of a toolset. It never quotes a value that
// may be a secret put in the wrong place.
type ConfigError struct {
	// Key names the setting as the config file does, such as "embeddings.url". It
	// is empty for the config as a whole.
	Key string
	Err error
}

func (e *ConfigError) Error() string { return strings.TrimPrefix(e.Key+": "+e.Err.Error(), ": ") }

func (e *ConfigError) Unwrap() error { return e.Err }
