package config

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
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
func (c *Config) Options(w Wiring) (dyntools.Options, error) {
	options := c.Runtime(w.Self)
	options.State = w.State
	options.Agent = w.Agent
	options.Log = w.Log
	options.Secrets = w.Secrets
	if w.State != "" {
		var err error
		if options.Worker, err = c.worker(w); err != nil {
			return dyntools.Options{}, err
		}
	}
	options.Toolsets = c.allToolsets(options.Toolsets, w)
	if w.Adjust != nil && c.user == nil {
		options = w.Adjust(options)
	}
	return options, nil
}

// allToolsets adds the toolsets that need the wiring to those that do not.
func (c *Config) allToolsets(sets []dyntools.Toolset, w Wiring) []dyntools.Toolset {
	state := cmp.Or(w.State, w.UsualState)
	warn := w.Warn
	if warn == nil {
		warn = func(fault ServerFault) { w.Log.Warn().Msg(fault.Error()) }
	}
	sets = append(sets, c.Servers(state, w.Secrets, warn)...)
	set, options := c.Connections(dyntools.Options{State: state, Agent: w.Agent, Secrets: w.Secrets, Log: w.Log})
	if len(c.usedConnections) > 0 {
		for i := range sets {
			sets[i] = holding(sets[i], set, options)
		}
	}
	if set != nil && c.user == nil {
		// Toolsets close in reverse order, and the connections must outlast the tools that use them.
		sets = slices.Insert(sets, 0, set.Toolset(options))
	}
	AddForms(sets)
	// A reload opens every toolset anew, so no tool is ever left with an earlier config's settings or script
	// check. What runs behind a toolset is not touched by that: see succeed.
	version := rand.Text()
	for i := range sets {
		sets[i].Version = version
	}
	return sets
}

// holding has a toolset keep the connections working for as long as it is open, since its last calls may end
// long after a reload has removed those.
func holding(toolset dyntools.Toolset, set *connections.Set, options connections.Options) dyntools.Toolset {
	inner := toolset
	var release func(context.Context) error
	toolset.Open = func(ctx context.Context) ([]*dyntools.Tool, error) {
		release = set.Hold(options)
		tools, err := inner.Open(ctx)
		if err != nil {
			return nil, errors.Join(err, release(ctx))
		}
		return tools, nil
	}
	toolset.Close = func(ctx context.Context) (err error) {
		if inner.Close != nil {
			err = inner.Close(ctx)
		}
		return errors.Join(err, release(ctx))
	}
	return toolset
}

// HasServers reports whether the config has an MCP server.
func (c *Config) HasServers() bool { return len(c.servers) > 0 }
