package dyntools

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func (t *Tool) allows(caller protocol.CallerType) bool { return slices.Contains(t.callers, caller) }

var errProgramsOff = protocol.Errorf(protocol.InvalidInput,
	"programs that a provider runs are off: set programmatic = true")

// allow applies the caller rules. Whether the caller's program is open is for the state to say.
func (t *Tool) allow(caller *protocol.Caller, programsOn bool) error {
	switch {
	case !caller.IsProgram() && !t.allows(protocol.Direct):
		return protocol.Errorf(protocol.InvalidInput, "only a program may call %s", t.name)
	case !caller.IsProgram():
		return nil
	case !programsOn:
		return errProgramsOff
	case !t.allows(protocol.Programmatic):
		return protocol.Errorf(protocol.InvalidInput, "a program may not call %s", t.name)
	}
	return nil
}

// link checks the caller rules across all tools. It returns the tools that run
// programs, each told what it may call. partial says that more tools may come.
func link(tools []*Tool, programmatic, partial bool) (map[string]*Tool, error) {
	var callable, runners []*Tool
	for _, t := range tools {
		if t.allows(protocol.Programmatic) {
			callable = append(callable, t)
		}
		if t.runsPrograms() {
			runners = append(runners, t)
		}
	}
	programsOn := programmatic || len(runners) > 0
	if programsOn && len(callable) == 0 && !partial {
		return nil, errors.New(`programs are on, but no tool has "programmatic" among its allowed callers`)
	}
	for _, t := range callable {
		if !programsOn && !t.allows(protocol.Direct) {
			return nil, fmt.Errorf("tool %q: only a program may call it, and nothing runs programs", t.name)
		}
	}
	linked := map[string]*Tool{}
	for _, t := range runners {
		var err error
		if linked[t.name], err = t.linked(callable); err != nil {
			return nil, fmt.Errorf("tool %q: %w", t.name, err)
		}
	}
	return linked, nil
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
		t.programsWait = t.programsWait || c.waits()
		list = append(list, c.listed())
	}
	t.callable = callable
	t.cachedVersion = sync.OnceValue(t.computeVersion)
	err := registry.Contain(func() { t.description = t.describe(list) })
	return &t, err
}
