// Package config reads toolsidecar's TOML file, which docs/configuration.md
// describes, and finds the user's folders.
//
// A file is parsed into a tree of nodes that remember their place, and decoded
// from there. So a fault found at any later step still has its line.
package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch"
	"github.com/toolsidecar/toolsidecar/dyntools/imagegen"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc"
)

// settings are the top level of the file.
type settings struct {
	Builtins         []string                   `json:"builtins,omitempty" jsonschema_description:"The built-in tools to serve."`
	WorkLimit        count                      `json:"work_limit,omitzero" jsonschema_description:"How many calls run at once. Default: 64."`
	MaxInitJobs      count                      `json:"max_init_jobs,omitzero" jsonschema_description:"How many init jobs one process runs at once. Default: 3."`
	LifecycleTimeout duration                   `json:"lifecycle_timeout,omitzero" jsonschema_description:"How long a drain may take. Default: 5s."`
	QuestionExpiry   duration                   `json:"question_expiry,omitzero" jsonschema_description:"How long an open question or an unused answer lasts. Default: 7d."`
	JournalRetention duration                   `json:"journal_retention,omitzero" jsonschema_description:"How long an ended call is kept. Default: 30d."`
	Programmatic     bool                       `json:"programmatic,omitzero" jsonschema_description:"Let a host report programs that the model's provider runs."`
	Limits           limits                     `json:"limits,omitzero"`
	Tools            map[string]json.RawMessage `json:"tools,omitempty" jsonschema_description:"The tools, by name."`

	connectionSettings
}

type limits struct {
	Line        size  `json:"line,omitzero" jsonschema_description:"The longest line of input. Default: 64MiB."`
	Depth       count `json:"depth,omitzero" jsonschema_description:"The deepest nesting of JSON in a line. Default: 256."`
	Output      size  `json:"output,omitzero" jsonschema_description:"How much of a tool's text is sent. Default: 1MiB."`
	QueuedCalls count `json:"queued_calls,omitzero" jsonschema_description:"How many calls may wait for a slot or for stdout. Default: 4096."`
	QueuedBytes size  `json:"queued_bytes,omitzero" jsonschema_description:"How large those calls may be together. Default: 256MiB."`
	Questions   count `json:"questions,omitzero" jsonschema_description:"How many questions one process may have open. Default: 100000."`
	FenceMemory count `json:"fence_memory,omitzero" jsonschema_description:"How many fenced turns and closed threads are remembered. Default: 10000."`
}

// Config is a file that has been read and found sound.
type Config struct {
	// Path is the file's absolute path. It is empty if there is no file.
	Path string

	settings settings
	names    map[string]string // the tools' names, by what code mode makes of them
	tools    []*dyntools.Tool
	commands []command.Config
	programs []program.Config
	servers  []server
	images   *imagegen.Config
	searches []docsearch.Config
	roles    []role
	doubts   []func() error // run by Warnings only, since they may touch the disk

	connections *connections.Set // nil if there are none
	bindFaults  []error
}

// Load reads the file at path. With an empty path it reads the user's own file
// or, if there is none, gives the built-in tools. Its error holds an [*Error]
// for each fault, at most one for a tool.
func Load(path string) (*Config, error) {
	if path != "" {
		return loadFile(path)
	}
	if path, known := DefaultPath(); known {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return loadFile(path)
		}
	}
	c := &Config{names: map[string]string{}}
	for _, name := range builtin.Names() {
		if err := c.addBuiltin(name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func loadFile(path string) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, &Error{File: path, Cause: err.Error()}
	}
	file, err := readSource(path)
	if err != nil {
		return nil, &Error{File: path, Cause: "cannot read the config: " + err.Error()}
	}
	return load(file, absolute)
}

func load(file *source, path string) (*Config, error) {
	root, err := parseTOML(file)
	if err != nil {
		return nil, err
	}
	c := &Config{Path: path, names: map[string]string{}}
	if err := root.decode(&c.settings); err != nil {
		return nil, err
	}
	if err := c.addConnections(root); err != nil {
		return nil, err
	}
	var faults []error
	for i, name := range c.settings.Builtins {
		if err := c.addBuiltin(name); err != nil {
			faults = append(faults, root.nearest("builtins", strconv.Itoa(i)).faultf("%v", err))
		}
	}
	for _, table := range root.member("tools").all() {
		faults = append(faults, c.addTool(table))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	c.offerEcho(root)
	if err := errors.Join(c.checkCallers(root), c.checkConnections(root)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) addBuiltin(name string) error {
	tool, ok := builtin.Tool(name)
	if !ok {
		return fmt.Errorf("there is no built-in tool %q; %s", name, suggest(name, builtin.Names()))
	}
	c.tools = append(c.tools, tool)
	return c.claim(name)
}

// claim takes a name for one tool.
func (c *Config) claim(name string) error {
	scripted := protocol.ScriptName("", name)
	switch other, taken := c.names[scripted]; {
	case taken && other == name && !slices.Contains(c.settings.Builtins, name):
		return fmt.Errorf("another table serves a tool named %q already", name)
	case taken && other == name:
		return fmt.Errorf("builtins has a tool named %q already", name)
	case taken:
		return fmt.Errorf("%q and %q are one name in Codex's code mode, where - and a leading digit become _", other, name)
	}
	c.names[scripted] = name
	return nil
}

// Names returns the tools' names, sorted.
func (c *Config) Names() []string { return slices.Sorted(maps.Values(c.names)) }

// Runtime returns the options of a runtime that serves the tools. Scripts find
// helperPath, the toolsidecar binary, in $TOOLSIDECAR.
func (c *Config) Runtime(helperPath string) dyntools.Options {
	s := c.settings
	options := dyntools.Options{
		Tools:            c.tools,
		Programmatic:     s.Programmatic,
		WorkLimit:        int(s.WorkLimit),
		InitLimit:        int(s.MaxInitJobs),
		LifecycleTimeout: time.Duration(s.LifecycleTimeout),
		QuestionExpiry:   time.Duration(s.QuestionExpiry),
		JournalRetention: time.Duration(s.JournalRetention),
		OutputLimit:      int(s.Limits.Output),
		QuestionLimit:    int(s.Limits.Questions),
		FenceMemory:      int(s.Limits.FenceMemory),
	}
	if len(c.commands) > 0 {
		options.Toolsets = append(options.Toolsets, command.Toolset(helperPath, c.commands...))
	}
	if len(c.programs) > 0 {
		options.Toolsets = append(options.Toolsets, program.Toolset([]string{helperPath, EngineCommand}, c.programs...))
	}
	if len(c.searches) > 0 {
		options.Toolsets = append(options.Toolsets, docsearch.Toolset([]string{helperPath, PDFCommand}, c.searches...))
	}
	if c.images != nil {
		options.Toolsets = append(options.Toolsets, imagegen.Toolset(*c.images))
	}
	if c.Path != "" {
		options.Guarded = []string{c.Path}
	}
	return options
}

// Limits returns the limits on a door's input.
func (c *Config) Limits() rpc.Limits {
	l := c.settings.Limits
	return rpc.Limits{Line: int(l.Line), Depth: int(l.Depth), QueuedCalls: int(l.QueuedCalls), QueuedBytes: int(l.QueuedBytes)}
}

// Warnings returns what is allowed but probably not meant, such as a program
// that is not installed.
func (c *Config) Warnings() []error {
	var warnings []error
	for _, doubt := range c.doubts {
		if err := doubt(); err != nil {
			warnings = append(warnings, err)
		}
	}
	return warnings
}

// dir is the folder to which the file's paths are relative.
func (c *Config) dir() string { return filepath.Dir(c.Path) }

func (c *Config) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir(), path)
}
