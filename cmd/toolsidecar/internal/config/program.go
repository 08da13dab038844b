package config

import (
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// EngineCommand is the hidden command of toolsidecar in which a program runs.
const EngineCommand = "program-engine"

// programKeys are the keys of type = "program".
type programKeys struct {
	commonKeys
	Memory   size  `json:"memory,omitzero"`
	MaxCalls count `json:"max_calls,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (programKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Memory":   "How much memory a program may use. Default: 128MiB.",
		"MaxCalls": "How many calls a program may make. Default: 1000.",
	}[field]
}

func (k *programKeys) add(c *Config, t *tool) error {
	if at := t.table.member("output_schema"); at != nil {
		return at.faultf("a program returns text, which no schema describes")
	}
	definition := program.Config{
		Name:        t.name,
		Description: k.Description,
		Memory:      int(k.Memory),
		MaxCalls:    int(k.MaxCalls),
		Options:     t.options,
	}
	if err := definition.Check(); err != nil {
		return t.locate(err)
	}
	c.programs = append(c.programs, definition)
	return nil
}

// allowEchoInPrograms lets programs call the built-in echo, so that a tool of type
// program can be tried out. A built-in tool has no table in which the user could allow
// that. Programs may not call ask_user, or every program might wait on a person.
func (c *Config) allowEchoInPrograms(root *node) {
	if !slices.Contains(c.settings.Builtins, "echo") || len(c.programs) == 0 {
		return
	}
	if !slices.ContainsFunc(c.toolTables, toolTable.callable) {
		c.warnf(root.member("builtins"), `programs may call only echo; add "programmatic" to a tool's allowed_callers`)
	}
	callers := []protocol.CallerType{protocol.Direct, protocol.Programmatic}
	echo := slices.IndexFunc(c.tools, func(t *dyntools.Tool) bool { return t.Name() == "echo" })
	dyntools.AllowCallers(callers...)(c.tools[echo])
	keys := &commonKeys{ReadOnly: true, AllowedCallers: callers}
	c.toolTables = append(c.toolTables, toolTable{root.member("builtins"), keys})
}
