// Package config reads toolsidecar's TOML file, which docs/configuration.md
// describes, and finds the user's folders.
//
// The file is first parsed into a tree of nodes that remember their position, so
// that an error found at any later step can name its line. Each table is then
// decoded into a struct whose name ends in Keys. Those structs also produce the
// file's JSON Schema: a key's type and limits come from its field, and its
// description from the struct's GetFieldDocString method.
package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch"
	"github.com/toolsidecar/toolsidecar/dyntools/imagegen"
	"github.com/toolsidecar/toolsidecar/dyntools/mcptools"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
)

// settings are the top level of the file.
type settings struct {
	Include            []string                   `json:"include,omitempty"`
	Builtins           []string                   `json:"builtins,omitempty"`
	WorkLimit          count                      `json:"work_limit,omitzero"`
	MaxInitJobs        count                      `json:"max_init_jobs,omitzero"`
	MaxJobs            count                      `json:"max_jobs,omitzero"`
	MaxWakes           count                      `json:"max_wakes,omitzero"`
	LifecycleTimeout   duration                   `json:"lifecycle_timeout,omitzero"`
	QuestionExpiry     duration                   `json:"question_expiry,omitzero"`
	JournalRetention   duration                   `json:"journal_retention,omitzero"`
	DeclaredToolsLimit size                       `json:"declared_tools_limit,omitzero"`
	Programmatic       bool                       `json:"programmatic,omitzero"`
	Limits             limits                     `json:"limits,omitzero"`
	Tools              map[string]json.RawMessage `json:"tools,omitempty"`
	Notify             []notifyKeys               `json:"notify,omitempty"`

	connectionSettings
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (settings) GetFieldDocString(field string) string {
	return map[string]string{
		"Include": "Further config files, relative to this one. A name or a setting may be in only one of them.",
		"DeclaredToolsLimit": "How much of a request to the model the tools may take. " +
			"Past it, the largest toolsets are left to find_tools. Default: 40kB.",
		"Builtins":         "The built-in tools to serve.",
		"WorkLimit":        "How many calls run at once. Default: 64.",
		"MaxInitJobs":      "How many init jobs one process runs at once. Default: 3.",
		"MaxJobs":          "How many calls of background tools may run at once. Default: 16.",
		"MaxWakes":         "How often in a row the proxy may wake a thread with no word from a person. Default: 10.",
		"LifecycleTimeout": "How long a drain may take. Default: 5s.",
		"QuestionExpiry":   "How long an open question or an unused answer lasts. Default: 7d.",
		"JournalRetention": "How long an ended call is kept. Default: 30d.",
		"Programmatic":     "Let a host report programs that the model's provider runs.",
		"Tools":            "The tools, by name.",
		"Notify":           "The places where people are told of questions, jobs and unknown outcomes.",
	}[field]
}

type limits struct {
	Line            size  `json:"line,omitzero"`
	Depth           count `json:"depth,omitzero"`
	Output          size  `json:"output,omitzero"`
	KeptOutput      size  `json:"kept_output,omitzero"`
	KeptOutputTotal size  `json:"kept_output_total,omitzero"`
	QueuedCalls     count `json:"queued_calls,omitzero"`
	QueuedBytes     size  `json:"queued_bytes,omitzero"`
	Questions       count `json:"questions,omitzero"`
	FenceMemory     count `json:"fence_memory,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (limits) GetFieldDocString(field string) string {
	return map[string]string{
		"Line":            "The longest line of input. Default: 64MiB.",
		"Depth":           "The deepest nesting of JSON in a line. Default: 256.",
		"Output":          "How much of a tool's text is sent. Default: 1MiB.",
		"KeptOutput":      "How much of one call's output is kept. Default: 256MiB.",
		"KeptOutputTotal": "How much output is kept in all. Default: 2GiB.",
		"QueuedCalls":     "How many calls may wait for a slot or for stdout. Default: 4096.",
		"QueuedBytes":     "How large those calls may be together. Default: 256MiB.",
		"Questions":       "How many questions one process may have open. Default: 100000.",
		"FenceMemory":     "How many fenced turns and closed threads are remembered. Default: 10000.",
	}[field]
}

// Config is a file that has been read and has no errors.
type Config struct {
	// Path is the file's absolute path. It is empty if there is no file.
	Path string

	// user is nil unless this is a project's file. The two then share their settings and connections.
	user  *Config
	root  *node // the top level of all the files, joined
	files *fileSet

	settings   settings
	names      map[string]claim // the tools' names, keyed by their names in Codex's code mode
	tools      []*dyntools.Tool
	commands   []command.Config
	programs   []program.Config
	servers    []server
	images     *imagegen.Config
	searches   []docsearch.Config
	toolTables []toolTable
	targets    []dyntools.Target

	// warningChecks each return a warning or nil. Only Warnings runs them, since they may read the disk.
	warningChecks []func() error

	connections     *connections.Set // nil if there are none
	bindFaults      []error          // from bindOrigin
	usedConnections []string         // by the tools, in no order

	// These are handed on from config to config.
	pool   *mcptools.Pool
	hashes *hashCache

	scriptUses  []scriptUse
	scriptCheck ScriptCheck // nil allows all
}

func (c *Config) addBuiltin(name string, at *node) error {
	tool, ok := builtin.Tool(name)
	if !ok {
		return fmt.Errorf("there is no built-in tool %q; %s", name, suggest(name, builtin.Names()))
	}
	c.tools = append(c.tools, tool)
	return c.claimName(name, at)
}

// claimName reserves a name for one tool. It fails if another tool has that name.
// at is where the name is given, or nil.
func (c *Config) claimName(name string, at *node) error {
	if err := c.checkNotUsers(name); err != nil {
		return err
	}
	scripted := protocol.ScriptName("", name)
	other, taken := c.names[scripted]
	if !taken {
		c.names[scripted] = claim{name, at}
		return nil
	}
	where := ""
	if other.at != nil && at != nil && other.at.file != at.file {
		where = "; the first is at " + other.at.place()
	}
	switch {
	case other.name != name:
		return fmt.Errorf("%q and %q are one name in Codex's code mode, where - and a leading digit become _%s",
			other.name, name, where)
	case slices.Contains(c.settings.Builtins, name):
		return fmt.Errorf("builtins has a tool named %q already%s", name, where)
	}
	return fmt.Errorf("another table serves a tool named %q already%s", name, where)
}

// claim is a tool's name, and the node that gives it, if one does.
type claim struct {
	name string
	at   *node
}

// Names returns the tools' names, sorted.
func (c *Config) Names() (names []string) {
	for _, claimed := range c.names {
		names = append(names, claimed.name)
	}
	slices.Sort(names)
	return names
}

// Runtime returns the part of [Config.Options] that needs no state. Scripts find
// helperPath, the toolsidecar binary, in $TOOLSIDECAR.
func (c *Config) Runtime(helperPath string) dyntools.Options {
	s := c.settings
	options := dyntools.Options{
		Tools:              c.tools,
		Notify:             c.targets,
		Programmatic:       s.Programmatic,
		DeclaredToolsLimit: int(s.DeclaredToolsLimit),
		WorkLimit:          int(s.WorkLimit),
		InitLimit:          int(s.MaxInitJobs),
		JobLimit:           int(s.MaxJobs),
		LifecycleTimeout:   time.Duration(s.LifecycleTimeout),
		QuestionExpiry:     time.Duration(s.QuestionExpiry),
		JournalRetention:   time.Duration(s.JournalRetention),
		OutputLimit:        int(s.Limits.Output),
		KeptOutputLimit:    int64(s.Limits.KeptOutput),
		KeptOutputTotal:    int64(s.Limits.KeptOutputTotal),
		QuestionLimit:      int(s.Limits.Questions),
		FenceMemory:        int(s.Limits.FenceMemory),
	}
	if len(c.commands) > 0 {
		options.Toolsets = append(options.Toolsets, command.Toolset(helperPath, c.commands...))
	}
	if len(c.programs) > 0 {
		engine := []string{helperPath, EngineCommand}
		options.Toolsets = append(options.Toolsets, program.Toolset(engine, c.programs...))
	}
	if len(c.searches) > 0 {
		pdfReader := []string{helperPath, PDFCommand}
		options.Toolsets = append(options.Toolsets, docsearch.Toolset(pdfReader, c.searches...))
	}
	if c.images != nil {
		options.Toolsets = append(options.Toolsets, imagegen.Toolset(*c.images))
	}
	options.Guarded = slices.Clone(c.files.configs)
	return options
}

// Limits returns the limits on a door's input.
func (c *Config) Limits() rpc.Limits {
	l := c.settings.Limits
	return rpc.Limits{
		Line:        int(l.Line),
		Depth:       int(l.Depth),
		QueuedCalls: int(l.QueuedCalls),
		QueuedBytes: int(l.QueuedBytes),
	}
}

// Warnings returns what is allowed but probably not meant, such as a program
// that is not installed.
func (c *Config) Warnings() []error {
	var warnings []error
	for _, check := range c.warningChecks {
		if err := check(); err != nil {
			warnings = append(warnings, err)
		}
	}
	return warnings
}

// warnIf adds checks whose errors are warnings.
func (c *Config) warnIf(checks ...func() error) {
	c.warningChecks = append(c.warningChecks, checks...)
}

// warnf adds a warning about a node.
func (c *Config) warnf(at *node, format string, args ...any) {
	c.warnIf(func() error { return at.faultf(format, args...) })
}
