package dyntools

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func (t *Tool) allows(caller protocol.CallerType) bool { return slices.Contains(t.callers, caller) }

// allow applies the caller rules to a call from a host. Whether its program is
// open is for the state to say.
func (rt *Runtime) allow(t *Tool, caller *protocol.Caller) error {
	switch {
	case !caller.IsProgram() && !t.allows(protocol.Direct):
		return protocol.Errorf(protocol.InvalidInput, "only a program may call %s", t.name)
	case !caller.IsProgram():
		return nil
	case !rt.options.Programmatic:
		return rt.programmatic()
	case !t.allows(protocol.Programmatic):
		return protocol.Errorf(protocol.InvalidInput, "a program may not call %s", t.name)
	}
	return nil
}

// link checks the caller rules across all tools, and tells those that run
// programs what they may call. If the catalog is partial, more tools may come.
func (c *catalog) link(programmatic, partial bool) error {
	var callable, runners []*Tool
	for _, t := range c.sorted() {
		if t.allows(protocol.Programmatic) {
			callable = append(callable, t)
		}
		if t.describe != nil {
			runners = append(runners, t)
		}
	}
	if programmatic || len(runners) > 0 {
		if len(callable) == 0 && !partial {
			return errors.New(`programs are on, but no tool has "programmatic" among its allowed callers`)
		}
	} else if i := slices.IndexFunc(callable, func(t *Tool) bool { return !t.allows(protocol.Direct) }); i >= 0 {
		return fmt.Errorf("tool %q: only a program may call it, and nothing runs programs", callable[i].name)
	}
	for _, t := range runners {
		linked, err := t.linked(callable)
		if err != nil {
			return fmt.Errorf("tool %q: %w", t.name, err)
		}
		c.tools[t.name] = linked
	}
	return nil
}

// linked returns a copy, since a Tool may serve many runtimes.
func (t Tool) linked(callable []*Tool) (*Tool, error) {
	switch {
	case t.allows(protocol.Programmatic):
		return nil, errors.New("a program may not run programs")
	case t.resumable:
		return nil, errors.New("a program is never resumable")
	}
	var list []protocol.Tool
	for _, c := range callable {
		if t.readOnly && !c.readOnly {
			return nil, fmt.Errorf("it is read-only, but may call %s, which is not", c.name)
		}
		t.callsWaiter = t.callsWaiter || c.waits()
		list = append(list, c.listed())
	}
	err := contain(func() error {
		t.description = t.describe(list)
		return nil
	})
	return &t, err
}
