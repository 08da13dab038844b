package config

import (
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// toolTable is a tool's table with its common keys, kept for the rules that involve several tools.
type toolTable struct {
	table *node
	keys  *commonKeys
}

func (t toolTable) runsPrograms() bool { return t.keys.Type == "program" }

func (t toolTable) callable() bool {
	return slices.Contains(t.keys.AllowedCallers, protocol.Programmatic)
}

func (t toolTable) hasEffects() bool { return !t.keys.ReadOnly && t.keys.Type != "prompt" }

// checkCallers checks the rules on programs and the tools that they call. The runtime
// checks them too, but only here can an error name its line. Each tool has already
// been checked by itself.
func (c *Config) checkCallers(root *node) error {
	const nothingToCall = `programs have no tool to call; add "programmatic" to a tool's allowed_callers`
	all := c.tablesInReach()
	anyCallable := slices.ContainsFunc(all, toolTable.callable)
	programs := c.settings.Programmatic || slices.ContainsFunc(all, toolTable.runsPrograms)
	var faults []error
	if c.user == nil && c.settings.Programmatic && !anyCallable {
		faults = append(faults, root.member("programmatic").faultf(nothingToCall))
	}
	for _, t := range c.toolTables {
		switch {
		case t.runsPrograms() && !anyCallable:
			faults = append(faults, t.table.faultf(nothingToCall))
		case t.runsPrograms():
			faults = append(faults, c.checkProgramTool(t))
		case !programs && t.callable() && len(t.keys.AllowedCallers) == 1:
			const cause = `only a program may call it, and nothing runs programs; ` +
				`add "direct", set programmatic = true at the top of the file, or add a tool of type "program"`
			faults = append(faults, t.table.member("allowed_callers").faultf(cause))
		case c.user != nil && t.callable() && t.hasEffects():
			faults = append(faults, c.checkUsersPrograms(t))
		}
	}
	return errors.Join(faults...)
}

func (c *Config) checkProgramTool(t toolTable) error {
	all := c.tablesInReach()
	writer := slices.IndexFunc(all, func(other toolTable) bool {
		return other.callable() && other.hasEffects()
	})
	switch {
	case t.callable():
		return t.table.member("allowed_callers").faultf("a program may not run programs")
	case t.keys.Resumable:
		return t.table.member("resumable").faultf("a program is never resumable")
	case t.keys.ReadOnly && writer >= 0:
		return t.table.member("read_only").faultf("its programs may call %s, which is not read-only",
			all[writer].table.key)
	}
	return nil
}
