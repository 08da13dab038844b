package config

import (
	"cmp"
	"slices"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// Wiring is what a config needs of its process to become a runtime's options.
type Wiring struct {
	// Self is the toolsidecar binary as scripts and helpers name it. Path is the file that a worker runs.
	Self, Path string
	// State is the runtime's state file. With "", no state outlives the runtime.
	State string
	// UsualState may be empty. Without a State, credentials and the servers' cached lists are found beside it.
	UsualState string
	Agent      string
	Secrets    *dyntools.Secrets
	Log        zerolog.Logger
	// Warn may be nil. It gets the MCP servers' warnings in place of Log, from any goroutine.
	Warn func(ServerFault)
	// Adjust may be nil. It has the last word on the options of the user's config.
	Adjust func(dyntools.Options) dyntools.Options
}

// Options returns the options of a runtime that serves the config. Of a project's, only the tools, the
// toolsets and the worker count.
func (c *Config) Options(w Wiring) dyntools.Options {
	options := c.Runtime(w.Self)
	options.State = w.State
	options.Agent = w.Agent
	options.Log = w.Log
	options.Secrets = w.Secrets
	if w.State != "" {
		options.Worker = c.worker(w)
	}
	options.Toolsets = c.allToolsets(options.Toolsets, w)
	if w.Adjust != nil && c.user == nil {
		options = w.Adjust(options)
	}
	return options
}

// allToolsets adds the toolsets that need the wiring to those that do not.
//
// None has a Version, so a reload opens them all anew, and no tool is ever left with an earlier config's
// settings or script check. What runs behind a toolset goes on all the same: see [Config.succeed].
func (c *Config) allToolsets(sets []dyntools.Toolset, w Wiring) []dyntools.Toolset {
	state := cmp.Or(w.State, w.UsualState)
	warn := w.Warn
	if warn == nil {
		warn = func(fault ServerFault) { w.Log.Warn().Msg(fault.Error()) }
	}
	sets = append(sets, c.Servers(state, w.Secrets, warn)...)
	set, options := c.Connections(dyntools.Options{State: state, Agent: w.Agent, Secrets: w.Secrets, Log: w.Log})
	if set != nil && c.user == nil {
		// Toolsets close in reverse order, and the connections must outlast the tools that use them.
		sets = slices.Insert(sets, 0, set.Toolset(options))
	}
	AddForms(sets)
	return sets
}

// HasServers reports whether the config has an MCP server.
func (c *Config) HasServers() bool { return len(c.servers) > 0 }
