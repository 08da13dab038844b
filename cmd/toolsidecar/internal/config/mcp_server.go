package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/mcptools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// server is an MCP server's config, and the table in the file that its warnings refer to.
type server struct {
	mcptools.Config
	table *node
}

// locate adds the line to a toolset's error.
func (s server) locate(fault *dyntools.ConfigError) error {
	return s.table.find(fault.Key).faultf("%v", fault.Err)
}

func (s server) mayServe(tool string) bool {
	return tool == s.Name || strings.HasPrefix(tool, s.Name+"_")
}

// ServerFault is a problem that shows only after an MCP server has been started.
type ServerFault struct {
	error
	// Unguarded says that an approval, a rule or a guardrail is set for a tool that the server does
	// not have, or names an argument or a value that the tool does not.
	Unguarded bool
	down      *server
}

func (f ServerFault) Unwrap() error { return f.error }

// Hides reports whether the server is down and the tool could be one of its own.
func (f ServerFault) Hides(tool string) bool { return f.down != nil && f.down.mayServe(tool) }

func (s server) fault(found *mcptools.Warning) ServerFault {
	fault := ServerFault{error: s.locate(&found.ConfigError), Unguarded: found.Unguarded}
	if found.Down {
		fault.down = &s
	}
	return fault
}

// Servers returns the toolsets of the MCP servers. Each caches its list of tools
// beside the state file, if there is one. warn may be called from any goroutine.
func (c *Config) Servers(state string, secrets *dyntools.Secrets, warn func(ServerFault)) []dyntools.Toolset {
	var sets []dyntools.Toolset
	for _, s := range c.servers {
		if state != "" {
			// Several configs may share a state file, so the name includes a hash of this one's path.
			file := fmt.Sprintf("%s-%.6x.json", s.Name, sha256.Sum256([]byte(c.Path)))
			s.Cache = filepath.Join(strings.TrimSuffix(state, filepath.Ext(state))+".mcp", file)
		}
		s.Pool = c.pool
		s.Revision = c.revisionOf(s)
		s.Secrets = secrets
		s.Warn = func(fault *mcptools.Warning) { warn(s.fault(fault)) }
		sets = append(sets, mcptools.Toolset(s.Config))
	}
	return sets
}

// revisionOf returns what must be the same, besides its own settings, for a server to go on running across
// a reload: its connection, and the scripts that it was started from.
func (c *Config) revisionOf(s server) (revision string) {
	if connection := c.findConnection(connectionOf(s.table)); connection != nil {
		revision = connection.Identity()
	}
	found, _ := s.scripts(s.Dir)
	for _, path := range found {
		if info, err := os.Stat(path); err == nil {
			revision += fmt.Sprintf(" %q %d %d", path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return revision
}

// scripts is [command.Config.Scripts] for the server's program, as it is run for a thread in a folder.
func (s server) scripts(folder string) (found, absent []string) {
	if s.Command == nil {
		return nil, nil
	}
	words, folders := s.CommandIn(folder)
	for _, cwd := range folders {
		here, missing := command.Config{Command: words, Dir: s.Dir, Env: s.Env}.Scripts(command.AsWritten, cwd)
		found = append(found, here...)
		absent = append(absent, missing...)
	}
	return found, absent
}

// noteServer has the scripts of a server's program checked at each start of it, and at each call.
func (c *Config) noteServer(t *tool, s *server) {
	atStart := c.noteUse(t.table.member("command"), s.scripts)
	s.CheckStart = func(folder string) error { return c.checkUses(folder, atStart) }
	atCall := atStart
	if !s.FollowsThread() { // A call may take less time than the search for scripts does.
		search := sync.OnceValues(func() (_, _ []string) { return s.scripts(s.Dir) })
		atCall.find = func(string) (_, _ []string) { return search() }
	}
	t.uses = append(t.uses, atCall)
}

// ownTools returns the names of the tools that the sidecar has by itself.
func ownTools() []string {
	return []string{
		protocol.ToolReadOutput,
		protocol.ToolJobStatus,
		protocol.ToolJobStop,
		protocol.ToolFindTools,
		protocol.ToolCallTool,
	}
}

// Narrow drops the MCP servers that a call of the tool cannot need, so that they are
// not started. It reports whether the tool may exist.
func (c *Config) Narrow(tool string) bool {
	mayServe := func(s server) bool { return s.mayServe(tool) }
	exists := slices.Contains(ownTools(), tool) ||
		slices.Contains(c.Names(), tool) || slices.ContainsFunc(c.servers, mayServe)
	if !c.settings.Programmatic && len(c.programs) == 0 {
		c.servers = slices.DeleteFunc(c.servers, func(s server) bool { return !s.mayServe(tool) })
	}
	return exists
}
