package config

import (
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// role is what the rules across tools need to know of one.
type role struct {
	table *node
	keys  *commonKeys
}

func (r role) runsPrograms() bool { return r.keys.Type == "program" }

func (r role) callable() bool { return slices.Contains(r.keys.AllowedCallers, protocol.Programmatic) }

func (r role) hasEffects() bool { return !r.keys.ReadOnly && r.keys.Type != "prompt" }

// checkCallers applies the runtime's rules across tools, where their faults
// still have a line. Each tool is sound by itself.
func (c *Config) checkCallers(root *node) error {
	const nothingToCall = `programs have no tool to call; add "programmatic" to a tool's allowed_callers`
	anyCallable := slices.ContainsFunc(c.roles, role.callable)
	programs := c.settings.Programmatic || slices.ContainsFunc(c.roles, role.runsPrograms)
	var faults []error
	if c.settings.Programmatic && !anyCallable {
		faults = append(faults, root.member("programmatic").faultf(nothingToCall))
	}
	for _, r := range c.roles {
		switch {
		case r.runsPrograms() && !anyCallable:
			faults = append(faults, r.table.faultf(nothingToCall))
		case r.runsPrograms():
			faults = append(faults, c.checkRunner(r))
		case !programs && r.callable() && len(r.keys.AllowedCallers) == 1:
			faults = append(faults, r.table.member("allowed_callers").faultf(`only a program may call it, and nothing runs programs; `+
				`add "direct", set programmatic = true at the top of the file, or add a tool of type "program"`))
		}
	}
	return errors.Join(faults...)
}

func (c *Config) checkRunner(r role) error {
	writer := slices.IndexFunc(c.roles, func(other role) bool { return other.callable() && other.hasEffects() })
	switch {
	case r.callable():
		return r.table.member("allowed_callers").faultf("a program may not run programs")
	case r.keys.Resumable:
		return r.table.member("resumable").faultf("a program is never resumable")
	case r.keys.ReadOnly && writer >= 0:
		return r.table.member("read_only").faultf("its programs may call %s, which is not read-only", c.roles[writer].table.key)
	}
	return nil
}
