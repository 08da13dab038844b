package dyntools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Reload replaces the runtime's Tools, Toolsets, Worker, Programmatic, DeclaredToolsLimit and Guarded
// with those of options. It ignores the other fields. After an error nothing has changed, and what it
// has opened is closed again.
//
// A toolset with the Name and Version of an open one is not opened, and that one is left running. Any
// other is opened, and the one that it replaces is closed once no call or init job uses it.
//
// Running calls finish under their old definition. Calls that wait are judged again under the new one.
// Once Reload has returned, no call starts under an old one.
func (rt *Runtime) Reload(ctx context.Context, options Options) error {
	if options.DeclaredToolsLimit < 0 {
		return errors.New("the limit of declared tools must not be negative")
	}
	return rt.tools.Replace(ctx, "", registry.Source[*Tool]{
		Tools:    options.Tools,
		Toolsets: rt.registered("", options.Toolsets),
		Log:      rt.options.Log,
		Settings: &settings{
			worker:             options.Worker,
			programmatic:       options.Programmatic,
			declaredToolsLimit: cmp.Or(options.DeclaredToolsLimit, defaultDeclaredToolsLimit),
			guarded:            slices.Clone(options.Guarded),
		},
	})
}

// settings are the options that a reload replaces together with the tools. A project has only a worker.
type settings struct {
	worker             *Worker
	programmatic       bool
	declaredToolsLimit int
	guarded            []string
}

// settingsOf returns the user's settings or, given its key, those of the snapshot's project.
func settingsOf(tools snapshot, project string) *settings { return tools.Settings(project).(*settings) }

// declaredToolsLimit returns the present [Options.DeclaredToolsLimit].
func (rt *Runtime) declaredToolsLimit() int { return settingsOf(rt.tools.Now(), "").declaredToolsLimit }

// guardedFiles returns the state file and the present [Options.Guarded].
func (rt *Runtime) guardedFiles() []string {
	return append([]string{rt.options.State}, settingsOf(rt.tools.Now(), "").guarded...)
}

// These are the registry's types, for tools.
type (
	// snapshot is the tools of some threads at one moment.
	snapshot = *registry.Snapshot[*Tool]
	entry    = registry.Entry[*Tool]
	origin   = *registry.Origin[*Tool]
)

func newRegistry(options Options) *registry.Registry[*Tool] {
	return registry.New(registry.Rules[*Tool]{
		Check: func(t *Tool) (string, error) {
			if t == nil || t.run == nil && t.err == nil {
				return "", errors.New("a tool must come from Func or NewTool")
			}
			return t.name, t.Check()
		},
		Same: listedAlike,
		Link: func(tools []*Tool, user any, partial bool) (map[string]*Tool, error) {
			return link(tools, user.(*settings).programmatic, partial)
		},
		Fallbacks: ownTools(),
		Patience:  options.LifecycleTimeout,
	})
}

// listedAlike reports whether a host would see no difference between two definitions of a tool.
func listedAlike(a, b *Tool) bool {
	shown := func(t *Tool) protocol.Tool {
		listed := t.listed()
		listed.InputSchema = nil // The version has both schemas, however they are spelt.
		listed.OutputSchema = nil
		listed.Approval = false // No host gets these two.
		listed.Rules = 0
		return listed
	}
	return a.version() == b.version() && reflect.DeepEqual(shown(a), shown(b))
}

// registered returns toolsets as the registry takes them, and has their secrets masked.
func (rt *Runtime) registered(project string, toolsets []Toolset) (sets []registry.Toolset[*Tool]) {
	for _, set := range toolsets {
		for _, secret := range set.Secrets {
			rt.options.Secrets.Add(secret)
		}
		if project != "" && set.Name != "" {
			set.Name = "project " + set.Name // The user may have one of the same name.
		}
		registered := registry.Toolset[*Tool]{
			Name: set.Name, Version: set.Version, Shared: set.Shared, Value: set,
			Open:  func(ctx context.Context) ([]*Tool, error) { return rt.openToolset(ctx, project, set) },
			Watch: set.Watch, Stale: set.Stale, Close: set.Close,
		}
		if set.Notices != nil && set.Server != nil {
			registered.Listen = func(ctx context.Context) { rt.passNotices(ctx, set) }
		}
		sets = append(sets, registered)
	}
	return sets
}

// openToolset tells a toolset that comes late of the last thread that was declared.
func (rt *Runtime) openToolset(ctx context.Context, project string, set Toolset) ([]*Tool, error) {
	switch {
	case set.Name == "" || set.Open == nil:
		return nil, errors.New("it needs a Name and an Open")
	case len(set.Usage) > maxUsage:
		return nil, fmt.Errorf("its usage note has %d bytes, and the limit is %d", len(set.Usage), maxUsage)
	}
	tools, err := set.Open(ctx)
	if cwd, found := rt.lastFolders.Load(project); found && err == nil {
		tell(set.ThreadDeclared, cwd.(string))
	}
	return tools, err
}

func asToolsets(values []any) []Toolset {
	sets := make([]Toolset, len(values))
	for i, value := range values {
		sets[i] = value.(Toolset)
	}
	return sets
}
