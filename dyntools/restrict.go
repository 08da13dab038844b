package dyntools

import (
	"context"
	"slices"
)

// Restrict returns options in which check is the first [InputGuardrail] of every
// tool that has an approval or a connection, whichever toolset gives it. Those are
// the tools that rest on what the state file says a person allowed.
func (o Options) Restrict(check func(ctx context.Context, call *Call) error) Options {
	o.Tools = restricted(o.Tools, check)
	o.Toolsets = slices.Clone(o.Toolsets)
	for i, set := range o.Toolsets {
		if set.Open != nil {
			o.Toolsets[i].Open = func(ctx context.Context) ([]*Tool, error) {
				tools, err := set.Open(ctx)
				return restricted(tools, check), err
			}
		}
		if set.Watch != nil {
			o.Toolsets[i].Watch = func(ctx context.Context, update func([]*Tool)) {
				set.Watch(ctx, func(tools []*Tool) { update(restricted(tools, check)) })
			}
		}
	}
	return o
}

// restricted changes copies, since a Tool may serve many runtimes.
func restricted(tools []*Tool, check func(context.Context, *Call) error) []*Tool {
	tools = slices.Clone(tools)
	for i, t := range tools {
		if t != nil && (t.approval != nil || t.connection != nil) {
			guarded := *t
			guarded.inputGuardrails = slices.Insert(slices.Clone(t.inputGuardrails), 0, check)
			tools[i] = &guarded
		}
	}
	return tools
}
