package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/imagegen"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// ProjectFile is the name of the file in which a project has tools of its own.
const ProjectFile = ".toolsidecar.toml"

// checkProjectKeys refuses the top-level keys that only the user's config may have.
func (c *Config) checkProjectKeys(root *node) error {
	if c.user == nil {
		return nil
	}
	allowed := []string{"tools", "include"}
	for _, at := range root.all() {
		switch {
		case slices.Contains(allowed, at.key):
		case slices.Contains(keysOf(reflect.TypeFor[settings]()), at.key):
			return at.faultf("a project's file holds only tools and include; this belongs in the user's config")
		default:
			advice := cmp.Or(adviceFor(at.key, []string{"builtins"}), suggest(at.key, allowed))
			return at.faultf("unknown key; %s", advice)
		}
	}
	return nil
}

// These keep a file that nobody has trusted from holding up a door.
const (
	maxProjectTables  = 500
	maxProjectScripts = 1000
)

func (c *Config) checkProjectScripts(root *node) error {
	if c.user != nil && len(c.ScriptPaths()) > maxProjectScripts {
		return root.member("tools").faultf("a project may name at most %d scripts", maxProjectScripts)
	}
	return nil
}

// checkProjectTables takes the node of the tools, which may be nil.
func (c *Config) checkProjectTables(tools *node) error {
	if tables := tools.all(); c.user != nil && len(tables) > maxProjectTables {
		return tables[maxProjectTables].faultf("a project may have at most %d tables of tools", maxProjectTables)
	}
	return nil
}

// shareUsersSettings gives a project those of the user's settings that its tools depend on.
func (c *Config) shareUsersSettings() {
	c.settings.connectionSettings = c.user.settings.connectionSettings
	c.settings.Limits = c.user.settings.Limits
	c.settings.Programmatic = c.user.settings.Programmatic
	c.connections = c.user.connections
}

// checkNotUsers refuses a name with which a project would take the place of one of the user's tools.
func (c *Config) checkNotUsers(name string) error {
	if c.user == nil {
		return nil
	}
	const rule = "a project cannot replace a tool, and "
	scripted := protocol.ScriptName("", name)
	switch other, taken := c.user.names[scripted]; {
	case taken && other.at != nil:
		return fmt.Errorf(rule+"the user's config has %q, at %s", other.name, other.at.place())
	case taken:
		return fmt.Errorf(rule+"the user has %q", other.name)
	case slices.Contains(ownTools(), scripted):
		return fmt.Errorf(rule+"%q is the sidecar's own", scripted)
	}
	for _, s := range c.user.servers { // Their tools are not known before they have started.
		if strings.HasPrefix(scripted, protocol.ScriptName("", s.Name)+"_") {
			return fmt.Errorf(rule+"the names that begin with %s_ belong to the user's MCP server at %s",
				s.Name, s.table.place())
		}
	}
	return nil
}

// usersConfig returns the config itself, unless it is a project's.
func (c *Config) usersConfig() *Config { return cmp.Or(c.user, c) }

// tablesInReach returns the tools that a thread with this config has.
func (c *Config) tablesInReach() []toolTable {
	if c.user == nil {
		return c.toolTables
	}
	return slices.Concat(c.user.toolTables, c.toolTables)
}

// checkUsersPrograms is for a project's tool that has effects and that programs may call. It must not
// give those effects to a program which the user has declared read-only.
func (c *Config) checkUsersPrograms(t toolTable) error {
	for _, own := range c.user.toolTables {
		if own.runsPrograms() && own.keys.ReadOnly {
			return t.table.nearest("allowed_callers").faultf(
				"the user's tool %s is read-only, so its programs may not call one with effects", own.table.key)
		}
	}
	return nil
}

// UsedConnections returns the names of the connections whose secrets the config's tools get, sorted.
func (c *Config) UsedConnections() []string {
	return slices.Compact(slices.Sorted(slices.Values(c.usedConnections)))
}

// noteConnections notes the connections that a tool's table names, and those whose variable it is passed.
func (c *Config) noteConnections(table *node) {
	for name, k := range c.settings.Connections {
		variable := cmp.Or(k.FromEnv, k.ClientSecretEnv)
		passed := slices.ContainsFunc(table.member("pass_env").all(), func(entry *node) bool {
			return strings.EqualFold(entry.text(), variable) // Windows ignores the case of a variable's name.
		})
		// An image tool with no connection reads this variable by itself.
		implied := table.member("type").text() == "image" && connectionOf(table) == "" && variable == imagegen.KeyName
		if connectionOf(table) == name || variable != "" && passed || implied {
			c.usedConnections = append(c.usedConnections, name)
		}
	}
}

// connectionOf returns the connection that a tool's table names, or "".
func connectionOf(table *node) string {
	return cmp.Or(table.member("connection").text(), table.member("embeddings").member("connection").text())
}
