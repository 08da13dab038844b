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
	Memory   size  `json:"memory,omitzero" jsonschema_description:"How much memory a program may use. Default: 128MiB."`
	MaxCalls count `json:"max_calls,omitzero" jsonschema_description:"How many calls a program may make. Default: 1000."`
}

func (k *programKeys) add(c *Config, t *tool) error {
	if at := t.table.member("output_schema"); at != nil {
		return at.faultf("a program returns text, which no schema describes")
	}
	definition := program.Config{Name: t.name, Description: k.Description, Memory: int(k.Memory), MaxCalls: int(k.MaxCalls), Options: t.options}
	if err := definition.Check(); err != nil {
		return t.blame(err)
	}
	c.programs = append(c.programs, definition)
	return nil
}

// offerEcho lets a tool of type program be tried on the built-in echo, which has
// no table in which to allow that. ask_user stays direct: it would make every
// such tool one that waits on a person.
func (c *Config) offerEcho(root *node) {
	if !slices.Contains(c.settings.Builtins, "echo") || len(c.programs) == 0 {
		return
	}
	if !slices.ContainsFunc(c.roles, role.callable) {
		c.doubts = append(c.doubts, func() error {
			return root.member("builtins").faultf(`programs may call only echo; add "programmatic" to a tool's allowed_callers`)
		})
	}
	callers := []protocol.CallerType{protocol.Direct, protocol.Programmatic}
	echo := slices.IndexFunc(c.tools, func(t *dyntools.Tool) bool { return t.Name() == "echo" })
	dyntools.AllowCallers(callers...)(c.tools[echo])
	c.roles = append(c.roles, role{root.member("builtins"), &commonKeys{ReadOnly: true, AllowedCallers: callers}})
}
