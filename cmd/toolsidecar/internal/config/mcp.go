package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/mcptools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// mcpKeys are the keys of type = "mcp".
type mcpKeys struct {
	commonKeys
	Command []string          `json:"command,omitempty" jsonschema:"minItems=1,oneof_required=command" jsonschema_description:"A program that speaks MCP on stdio, and its words."`
	Cwd     string            `json:"cwd,omitempty" jsonschema_description:"The program's working folder. Default: this file's."`
	Env     map[string]string `json:"env,omitempty" jsonschema_description:"Variables to set for the program."`
	PassEnv []string          `json:"pass_env,omitempty" jsonschema_description:"Names of the sidecar's variables to pass on, besides PATH, HOME, USER, LANG and TMPDIR."`
	URL     string            `json:"url,omitempty" jsonschema:"oneof_required=url" jsonschema_description:"A Streamable HTTP endpoint."`
	Headers map[string]string `json:"headers,omitempty" jsonschema_description:"Headers for each request to url. A secret belongs in a connection."`

	StartTimeout      duration               `json:"start_timeout,omitzero" jsonschema_description:"How long a list or a call waits for the server to start. Default: 10s."`
	Include           []string               `json:"include,omitempty" jsonschema:"minItems=1" jsonschema_description:"The tools to serve, by the server's own names or the served ones, with * and ? as wildcards. Default: all."`
	Exclude           []string               `json:"exclude,omitempty" jsonschema_description:"The tools to leave out, in the same form."`
	TrustReadOnlyHint bool                   `json:"trust_read_only_hint,omitzero" jsonschema_description:"A tool is read-only if the server says so."`
	Tools             map[string]mcpToolKeys `json:"tools,omitempty" jsonschema_description:"Settings of single tools, by the server's own names or the served ones."`
}

// mcpToolKeys are the keys of a [tools.NAME.tools.TOOL] table.
type mcpToolKeys struct {
	commonKeys
	TrustReadOnlyHint bool `json:"trust_read_only_hint,omitzero" jsonschema_description:"The tool is read-only if the server says so."`
}

// JSONSchemaExtend takes out the keys that only the server has.
func (mcpToolKeys) JSONSchemaExtend(schema *jsonschema.Schema) {
	schema.Required = nil
	schema.Properties.Delete("type")
	schema.Properties.Delete("connection")
}

// server is an MCP server, and the table that its warnings point at.
type server struct {
	mcptools.Config
	table *node
}

func (k *mcpKeys) add(c *Config, t *tool) error {
	s := server{table: t.table, Config: mcptools.Config{
		Name: t.name, Description: k.Description, Command: k.Command, Dir: c.dir(), Cwd: k.Cwd, Env: k.Env, PassEnv: k.PassEnv,
		URL: k.URL, Headers: k.Headers, Connection: c.connection(k.Connection), Include: k.Include, Exclude: k.Exclude,
		StartTimeout: time.Duration(k.StartTimeout), MessageLimit: int(c.settings.Limits.Line), Tools: map[string]mcptools.Settings{},
	}}
	if fault, ok := errors.AsType[*dyntools.ConfigError](s.Check()); ok {
		return s.locate(fault)
	}
	if err := k.check(c, t.table); err != nil {
		return err
	}
	c.doubtVariables(t.table.member("headers"), "a secret belongs in a connection")
	c.doubtVariables(t.table.member("env"), "pass_env hands a variable on, and a secret belongs in a connection")
	if target, err := url.Parse(k.URL); err == nil && k.URL != "" {
		c.bindOrigin(k.Connection, target)
	}
	shared := mcpToolKeys{k.commonKeys, k.TrustReadOnlyHint}
	shared.Description, shared.Guardrails = "", nil
	var err error
	if s.Defaults, err = shared.settings(t); err != nil {
		return err
	}
	guardrails := t.options[len(t.options)-len(k.Guardrails):] // they are read last
	for _, table := range t.table.member("tools").all() {
		if s.Tools[table.key], err = c.readServersTool(table, shared, guardrails); err != nil {
			return err
		}
	}
	c.servers = append(c.servers, s)
	return nil
}

// check applies the rules that the toolset cannot know of.
func (k *mcpKeys) check(c *Config, table *node) error {
	carrier := table.member("env").member(c.settings.Connections[k.Connection].Env)
	switch {
	case table.member("output_schema") != nil:
		return table.member("output_schema").faultf("it describes one tool; put it in [%s.tools.TOOL]", table.path())
	case k.Include != nil && len(k.Include) == 0:
		return table.member("include").faultf("it names no tool; leave it out to serve them all")
	case carrier != nil:
		return carrier.faultf("the connection %s sets this variable", k.Connection)
	}
	return nil
}

// doubtVariables warns of each value of a table that seems to expect a shell.
func (c *Config) doubtVariables(table *node, advice string) {
	for _, at := range table.all() {
		c.doubts = append(c.doubts, func() error {
			if found, _ := regexp.Match(`\$(\{.+\}|[A-Z][A-Z0-9_]+\b)`, at.literal); found {
				return at.faultf("variables are not expanded, so it is sent as it is written; %s", advice)
			}
			return nil
		})
	}
}

// readServersTool lays a tool's keys over its server's, whose guardrails come first.
func (c *Config) readServersTool(table *node, keys mcpToolKeys, guardrails []dyntools.Option) (mcptools.Settings, error) {
	for _, key := range []string{"type", "connection"} {
		if at := table.member(key); at != nil {
			return mcptools.Settings{}, at.faultf("this key is for the server, not for one of its tools")
		}
	}
	keys.Type, keys.Connection, keys.AllowedCallers = "", "", slices.Clone(keys.AllowedCallers)
	if err := table.decode(&keys); err != nil {
		return mcptools.Settings{}, err
	}
	if table.member("read_only") != nil {
		keys.TrustReadOnlyHint = false
	}
	t := &tool{name: "tool", table: table, options: slices.Clone(guardrails)}
	if err := c.readOptions(t, &keys.commonKeys); err != nil {
		return mcptools.Settings{}, err
	}
	if table.member("allowed_callers") != nil || table.member("read_only") != nil && !keys.ReadOnly {
		c.roles = append(c.roles, role{table, &keys.commonKeys})
	}
	settings, err := keys.settings(t)
	settings.Guards = table.member("approval") != nil && keys.Approval || len(keys.Guardrails) > 0
	return settings, err
}

// settings checks the options now, since the tools come only with the server.
func (k mcpToolKeys) settings(t *tool) (mcptools.Settings, error) {
	for _, p := range t.parts {
		if err := p.check("tool"); err != nil {
			return mcptools.Settings{}, p.at.faultf("%v", errors.Unwrap(err))
		}
	}
	return mcptools.Settings{
		Description: k.Description, Asks: k.Asks, TrustReadOnlyHint: k.TrustReadOnlyHint,
		Typed: slices.Contains(k.AllowedCallers, protocol.Programmatic), Options: t.options,
	}, nil
}

func (s server) locate(fault *dyntools.ConfigError) error {
	return s.table.nearest(strings.SplitN(fault.Key, ".", 2)...).faultf("%v", fault.Err)
}

func (s server) mayServe(tool string) bool {
	return tool == s.Name || strings.HasPrefix(tool, s.Name+"_")
}

// ServerFault is what is found wrong once an MCP server has been started.
type ServerFault struct {
	error
	// Unguarded says that an approval or a guardrail names none of its tools.
	Unguarded bool
	down      *server
}

func (f ServerFault) Unwrap() error { return f.error }

// Hides reports whether the server gave no list, and might have had that tool.
func (f ServerFault) Hides(tool string) bool { return f.down != nil && f.down.mayServe(tool) }

func (s server) fault(found *mcptools.Warning) ServerFault {
	fault := ServerFault{error: s.locate(&found.ConfigError), Unguarded: found.Unguarded}
	if found.Down {
		fault.down = &s
	}
	return fault
}

// Servers returns the toolsets of the MCP servers. They keep the tools last seen
// beside the state file, if there is one. warn may be called from any goroutine.
func (c *Config) Servers(state string, secrets *dyntools.Secrets, warn func(ServerFault)) []dyntools.Toolset {
	var sets []dyntools.Toolset
	for _, s := range c.servers {
		if state != "" { // which several configs may share
			file := fmt.Sprintf("%s-%.6x.json", s.Name, sha256.Sum256([]byte(c.Path)))
			s.Cache = filepath.Join(strings.TrimSuffix(state, filepath.Ext(state))+".mcp", file)
		}
		s.Secrets, s.Warn = secrets, func(fault *mcptools.Warning) { warn(s.fault(fault)) }
		sets = append(sets, mcptools.Toolset(s.Config))
	}
	return sets
}

// Narrow reports whether a tool may exist. It drops the MCP servers that a call of
// it cannot need, so that they are not started.
func (c *Config) Narrow(tool string) bool {
	exists := slices.Contains(c.Names(), tool) || slices.ContainsFunc(c.servers, func(s server) bool { return s.mayServe(tool) })
	if !c.settings.Programmatic && len(c.programs) == 0 {
		c.servers = slices.DeleteFunc(c.servers, func(s server) bool { return !s.mayServe(tool) })
	}
	return exists
}
