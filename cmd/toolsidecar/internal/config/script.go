package config

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// Script is a file that a config names as a program or as a script. A program that is found in PATH is none.
type Script struct {
	// Path is absolute.
	Path string
	// Hash is the SHA-256 of its present content in hex, or "" if there is no such file to read.
	Hash string
}

// ScriptCheck says why a script must not run. hash reads the file and gives its [Script.Hash], so a check that
// allows everything should not call it. If the file is there but cannot be read, the script is refused whatever
// the check says.
//
// The path need not be one of [Config.Scripts]: a tool's script that is not beside the config is taken from
// the folder of the call.
type ScriptCheck func(path string, hash func() string) error

// CheckScripts has check asked about each of a tool's scripts when a call begins, before a person is asked,
// and again just before the script starts. Its error fails the call. A worker goes by what check said when the
// job began. check is called from many goroutines, and must be set before the options are built.
func (c *Config) CheckScripts(check ScriptCheck) { c.scriptCheck = check }

// Scripts returns the config's scripts as they are now, sorted by path. One that a tool would look for in its
// call's folder is given as it would be found in the config's.
func (c *Config) Scripts() []Script {
	var scripts []Script
	budget := int64(maxScriptBytes)
	for _, path := range c.ScriptPaths() {
		hash, _ := c.hashes.of(path, &budget) // checkScript refuses one that has no hash here.
		scripts = append(scripts, Script{Path: path, Hash: hash})
	}
	return scripts
}

// ScriptPaths returns the paths of [Config.Scripts], sorted. It reads no file.
func (c *Config) ScriptPaths() (paths []string) {
	for _, use := range c.scriptUses {
		found, absent := use.find(use.at.dir())
		paths = append(append(paths, found...), absent...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// HasScript reports whether a path is that of one of [Config.Scripts].
func (c *Config) HasScript(path string) bool { return slices.Contains(c.ScriptPaths(), path) }

// scriptUse is a command in the config, which may name scripts.
type scriptUse struct {
	at *node
	// find is [command.Config.Scripts] for a call in a folder.
	find func(cwd string) (found, absent []string)
}

// table returns the table of the tool, the connection or the target that the command belongs to.
func (u scriptUse) table() *node {
	at := u.at
	for at.depth > 2 {
		at = at.parent
	}
	return at
}

// usesOf returns the commands within a table.
func (c *Config) usesOf(table *node) (uses []scriptUse) {
	for _, use := range c.scriptUses {
		if use.table() == table {
			uses = append(uses, use)
		}
	}
	return uses
}

func (c *Config) usesOfConnection(name string) []scriptUse {
	return c.usesOf(c.root.member("connections").member(name))
}

// commandAt returns what every command that a node gives has in common.
func (c *Config) commandAt(at *node) command.Config {
	return command.Config{Dir: at.dir(), CheckScript: c.checkScript}
}

func (c *Config) noteUse(at *node, find func(cwd string) (found, absent []string)) scriptUse {
	use := scriptUse{at, find}
	c.scriptUses = append(c.scriptUses, use)
	return use
}

// noteCheck notes the command of a guardrail, a rule or a preview.
func (c *Config) noteCheck(t *tool, at *node, words []string) {
	definition := command.Config{Dir: at.dir(), Command: words}
	find := func(string) (_, _ []string) { return definition.Scripts(command.AsCheck, definition.Dir) }
	t.uses = append(t.uses, c.noteUse(at, find))
}

// noteAsWritten notes a command that runs in its config's folder.
func (c *Config) noteAsWritten(at *node, definition command.Config) scriptUse {
	definition.Dir = at.dir()
	return c.noteUse(at, func(string) (_, _ []string) { return definition.Scripts(command.AsWritten, definition.Dir) })
}

// requireScripts has each call of a tool begin with a check of all the scripts that it may run, so that it has
// no effect that an output guardrail, say, could then not look at. Their commands may be noted later.
func (c *Config) requireScripts(t *tool) {
	check := func(call *dyntools.Call) error { return c.checkUses(call.Cwd, t.uses...) }
	t.options = append(t.options, dyntools.Precondition(check))
}

// checkUses checks the scripts that commands would run for a call in a folder.
func (c *Config) checkUses(cwd string, uses ...scriptUse) error {
	if c.scriptCheck == nil {
		return nil
	}
	for _, use := range uses {
		found, _ := use.find(cwd)
		for _, path := range found {
			if _, err := c.checkScript(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkScript is a [command.Config.CheckScript]. A script is pinned if the check has looked at its content.
func (c *Config) checkScript(path string) (pinned bool, err error) {
	hash, err := c.judgeScript(path)
	return hash != nil, err
}

// judgeScript asks the check about a script. hash is what the check was given, or nil if it did not look.
func (c *Config) judgeScript(path string) (hash *string, err error) {
	if c.scriptCheck == nil {
		return nil, nil
	}
	var unreadable error
	err = c.scriptCheck(path, func() string {
		if hash == nil {
			hash = new(string)
			*hash, unreadable = c.hashes.of(path, new(int64(maxScriptBytes)))
		}
		return *hash
	})
	if err == nil && unreadable != nil { // Or it would pass for a script that was missing when it was allowed.
		err = fmt.Errorf("the script %s cannot be checked: %w", path, withoutPath(unreadable))
	}
	return hash, err
}
