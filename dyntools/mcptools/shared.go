package mcptools

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// This file is about the settings that name arguments, such as rules. They can be checked only
// once the server has listed its tools.

// inputSchemasLocked returns a function that gives the schemas of all the server's present tools.
func (v *view) inputSchemasLocked() func() []json.RawMessage {
	remotes := v.remotes
	return func() (schemas []json.RawMessage) {
		for _, name := range slices.Sorted(maps.Keys(remotes)) {
			if input, err := convertSchema(remotes[name].InputSchema, forArguments); err == nil {
				schemas = append(schemas, input)
			}
		}
		return schemas
	}
}

// explainFault returns the warning for a tool that is left out because a setting does not suit it.
// shared holds the server's settings, and key names the tool's own.
func (r *remoteTool) explainFault(fault *dyntools.ConfigError, shared dyntools.Option, key string) (Warning, string) {
	input, _ := convertSchema(r.InputSchema, forArguments) // It has been converted before.
	if dyntools.NewTool("tool", "", input, r.run, shared).Check() != nil {
		// The text names no tool, so it is reported once for all of them.
		const all = "the MCP server's tools are left out until this is mended: %v"
		return warningAt(fault.Key, true), fmt.Sprintf(all, fault.Err)
	}
	at := fault.Key
	if key != "" {
		at = "tools." + key + "." + at
	}
	const one = "the MCP tool %.200q is left out until this is mended: %v"
	return warningAt(at, true), fmt.Sprintf(one, r.Name, fault.Err)
}

// keyOf returns the key of a tool's entry, or "".
func (n toolNames) keyOf(own string, entries map[string]Settings) string {
	for _, key := range []string{own, n.served[own]} {
		if _, found := entries[key]; found {
			return key
		}
	}
	return ""
}
