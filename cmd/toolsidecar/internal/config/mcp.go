package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/mcptools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// mcpKeys are the keys of type = "mcp".
type mcpKeys struct {
	commonKeys
	Command []string          `json:"command,omitempty" jsonschema:"minItems=1,oneof_required=command"`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	PassEnv []string          `json:"pass_env,omitempty"`
	URL     string            `json:"url,omitempty" jsonschema:"oneof_required=url"`
	Headers map[string]string `json:"headers,omitempty"`

	Scope       string   `json:"scope,omitempty" jsonschema:"enum=thread,enum=process"`
	IdleTimeout duration `json:"idle_timeout,omitzero"`
	MaxSessions int      `json:"max_sessions,omitzero" jsonschema:"minimum=1"`
	Roots       bool     `json:"roots,omitzero"`

	StartTimeout      duration               `json:"start_timeout,omitzero"`
	Include           []string               `json:"include,omitempty" jsonschema:"minItems=1"`
	Exclude           []string               `json:"exclude,omitempty"`
	TrustReadOnlyHint bool                   `json:"trust_read_only_hint,omitzero"`
	Tools             map[string]mcpToolKeys `json:"tools,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (mcpKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Command":      "A program that speaks MCP on stdio, and its words. The words . and {thread} are the thread's folder.",
		"Cwd":          "The program's working folder. {thread} is the thread's. Default: a private one.",
		"Scope":        "Who shares a session with the server: one thread, or the whole process. Default: thread.",
		"IdleTimeout":  "How long a thread's session lasts with no call. Default: 30m.",
		"MaxSessions":  "How many sessions the server may have at once. Default: 32.",
		"Roots":        "Offer the server the thread's folder as its root.",
		"Env":          "Variables to set for the program.",
		"PassEnv":      "Names of the sidecar's variables to pass on, besides the ordinary settings of a login.",
		"URL":          "A Streamable HTTP or HTTP+SSE endpoint.",
		"Headers":      "Headers for each request to url. A secret belongs in a connection.",
		"StartTimeout": "How long a list or a call waits for the server to start. Default: 10s.",
		"Include": "The tools to serve, by the server's own names or the served ones, with * and ? as wildcards. " +
			"Default: all.",
		"Exclude":           "The tools to leave out, in the same form.",
		"TrustReadOnlyHint": "A tool is read-only if the server says so.",
		"Tools":             "Settings of single tools, by the server's own names or the served ones.",
	}[field]
}

// mcpToolKeys are the keys of a [tools.NAME.tools.TOOL] table.
type mcpToolKeys struct {
	commonKeys
	TrustReadOnlyHint bool `json:"trust_read_only_hint,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (mcpToolKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"TrustReadOnlyHint": "The tool is read-only if the server says so.",
	}[field]
}

// JSONSchemaExtend takes out the keys that only the server has.
func (mcpToolKeys) JSONSchemaExtend(schema *jsonschema.Schema) {
	schema.Required = nil
	schema.Properties.Delete("type")
	schema.Properties.Delete("connection")
}

func (k *mcpKeys) add(c *Config, t *tool) error {
	s := server{
		table: t.table,
		Config: mcptools.Config{
			Name:         t.name,
			Description:  k.Description,
			Command:      k.Command,
			Dir:          t.table.dir(),
			Cwd:          k.Cwd,
			Env:          k.Env,
			PassEnv:      k.PassEnv,
			URL:          k.URL,
			Headers:      k.Headers,
			Connection:   c.connection(k.Connection),
			Scope:        mcptools.Scope(k.Scope),
			IdleTimeout:  time.Duration(k.IdleTimeout),
			MaxSessions:  k.MaxSessions,
			Roots:        k.Roots,
			Include:      k.Include,
			Exclude:      k.Exclude,
			StartTimeout: time.Duration(k.StartTimeout),
			MessageLimit: int(c.settings.Limits.Line),
			Shared:       t.byArguments,
			Tools:        map[string]mcptools.Settings{},
		},
	}
	if fault, ok := errors.AsType[*dyntools.ConfigError](s.Check()); ok {
		return s.locate(fault)
	}
	if err := k.check(c, t.table); err != nil {
		return err
	}
	c.warnOfVariables(t.table.member("headers"), "a secret belongs in a connection")
	c.warnOfVariables(t.table.member("env"), "pass_env hands a variable on, and a secret belongs in a connection")
	if target, err := url.Parse(k.URL); err == nil && k.URL != "" {
		c.bindOrigin(k.Connection, target)
	}
	if k.Command != nil {
		c.noteServer(t, &s)
	}
	shared := mcpToolKeys{k.commonKeys, k.TrustReadOnlyHint}
	shared.Description = ""
	shared.Guardrails = nil
	shared.Rules = nil
	shared.Preview = nil
	shared.RememberBy = nil
	var err error
	s.Defaults, err = shared.settings(t)
	if err != nil {
		return err
	}
	// readOptions adds the guardrails last, so they are the end of the tool's options.
	guardrails := t.options[len(t.options)-len(k.Guardrails):]
	for _, table := range t.table.member("tools").all() {
		s.Tools[table.key], err = c.readServerTool(table, shared, guardrails, t.uses)
		if err != nil {
			return err
		}
	}
	c.servers = append(c.servers, s)
	return nil
}

// check applies the rules that the toolset cannot know of.
func (k *mcpKeys) check(c *Config, table *node) error {
	secretVariable := table.member("env").member(c.settings.Connections[k.Connection].Env)
	switch {
	case table.member("output_schema") != nil:
		return table.member("output_schema").faultf("it describes one tool; put it in [%s.tools.TOOL]", table.path())
	case k.Include != nil && len(k.Include) == 0:
		return table.member("include").faultf("it names no tool; leave it out to serve them all")
	case table.member("max_sessions") != nil && k.MaxSessions < 1:
		return table.member("max_sessions").faultf("it must be at least 1")
	case secretVariable != nil:
		return secretVariable.faultf("the connection %s sets this variable", k.Connection)
	}
	return nil
}

// warnOfVariables warns of each value in a table that looks like a shell variable,
// such as $TOKEN, since nothing expands it.
func (c *Config) warnOfVariables(table *node, advice string) {
	for _, at := range table.all() {
		c.warnIf(func() error {
			if found, _ := regexp.Match(`\$(\{.+\}|[A-Z][A-Z0-9_]+\b)`, at.literal); found {
				return at.faultf("variables are not expanded, so it is sent as it is written; %s", advice)
			}
			return nil
		})
	}
}

// readServerTool reads the table of one tool of an MCP server. keys start as the
// server's, and the table overrides them. The server's guardrails run before the tool's.
func (c *Config) readServerTool(
	table *node,
	keys mcpToolKeys,
	guardrails []dyntools.Option,
	uses []scriptUse,
) (mcptools.Settings, error) {
	for _, key := range []string{"type", "connection"} {
		if at := table.member(key); at != nil {
			return mcptools.Settings{}, at.faultf("this key is for the server, not for one of its tools")
		}
	}
	keys.Type = ""
	keys.Connection = ""
	keys.AllowedCallers = slices.Clone(keys.AllowedCallers)
	if err := table.decode(&keys); err != nil {
		return mcptools.Settings{}, err
	}
	if table.member("read_only") != nil {
		keys.TrustReadOnlyHint = false
	}
	t := &tool{name: "tool", table: table, options: slices.Clone(guardrails), uses: slices.Clone(uses)}
	c.requireScripts(t)
	if err := c.readOptions(t, &keys.commonKeys); err != nil {
		return mcptools.Settings{}, err
	}
	if table.member("allowed_callers") != nil || table.member("read_only") != nil && !keys.ReadOnly {
		c.toolTables = append(c.toolTables, toolTable{table, &keys.commonKeys})
	}
	t.options = append(t.options, t.byArguments...)
	settings, err := keys.settings(t)
	settings.Guards = table.member("approval") != nil && keys.Approval || len(keys.Guardrails)+len(keys.Rules) > 0
	return settings, err
}

// settings returns the settings for a server's tools. It checks the options now,
// because the tools that they apply to are not known until the server has started.
func (k mcpToolKeys) settings(t *tool) (mcptools.Settings, error) {
	for _, p := range t.parts {
		if err := p.check("tool"); err != nil {
			return mcptools.Settings{}, p.at.faultf("%v", errors.Unwrap(err))
		}
	}
	forPrograms := slices.Contains(k.AllowedCallers, protocol.Programmatic)
	return mcptools.Settings{
		Description:       k.Description,
		Asks:              k.Asks,
		TrustReadOnlyHint: k.TrustReadOnlyHint,
		Typed:             forPrograms || t.table.member("output_schema") != nil,
		Options:           t.options,
	}, nil
}
