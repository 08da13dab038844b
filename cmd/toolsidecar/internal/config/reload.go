package config

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/mcptools"
)

// Apply has a runtime serve the config in place of the one that it was read to replace. A project is set
// under its Path. After an error nothing has changed.
func (c *Config) Apply(ctx context.Context, rt *dyntools.Runtime, w Wiring) error {
	options := c.Options(w)
	if c.user == nil {
		return rt.Reload(ctx, options)
	}
	return rt.SetProject(ctx, dyntools.Project{
		Name:     c.Path,
		Tools:    options.Tools,
		Toolsets: options.Toolsets,
		Worker:   options.Worker,
	})
}

// succeed has the config go on from the one that it is to replace, which may be nil. It only reads that one,
// and keeps no reference to it.
func (c *Config) succeed(previous *Config) {
	if previous == nil {
		c.pool = new(mcptools.Pool)
		c.hashes = new(hashCache)
		return
	}
	c.pool = previous.pool
	c.hashes = previous.hashes
	c.keepPinned(previous.commands)
	if c.user == nil && c.connections != nil && previous.connections != nil {
		c.connections.Succeed(previous.connections)
	}
}

// keepPinned keeps a script that has gone from beside the config from being looked for in the workspace.
func (c *Config) keepPinned(earlier []command.Config) {
	byName := map[string]command.Config{}
	for _, old := range earlier {
		byName[old.Name] = old
	}
	for i, definition := range c.commands {
		if old := byName[definition.Name]; old.Dir == definition.Dir {
			c.pinCommand(i, old.Pinned)
		}
	}
}

// Pin has some scripts count as being there, even if they have gone. A tool that names one then fails,
// and does not look for it in the call's folder. It must be called before the options are built.
func (c *Config) Pin(scripts []string) {
	for i := range c.commands {
		c.pinCommand(i, scripts)
	}
}

func (c *Config) pinCommand(i int, scripts []string) {
	definition := c.commands[i]
	definition.Pinned = slices.Concat(definition.Pinned, scripts)
	c.commands[i].Pinned, _ = definition.OwnFiles() // The definition has been checked.
}

// NeedsRestart returns the keys whose values differ from those that the process started with, and that
// [Config.Apply] cannot change.
func (c *Config) NeedsRestart(started *Config) []string {
	var keys []string
	differs := func(key string, changed bool) {
		if changed {
			keys = append(keys, key)
		}
	}
	now, then := c.settings, started.settings
	differs("work_limit", now.WorkLimit != then.WorkLimit)
	differs("max_init_jobs", now.MaxInitJobs != then.MaxInitJobs)
	differs("max_jobs", now.MaxJobs != then.MaxJobs)
	differs("max_wakes", now.MaxWakes != then.MaxWakes)
	differs("lifecycle_timeout", now.LifecycleTimeout != then.LifecycleTimeout)
	differs("question_expiry", now.QuestionExpiry != then.QuestionExpiry)
	differs("journal_retention", now.JournalRetention != then.JournalRetention)
	differs("redirect_port", now.RedirectPort != then.RedirectPort)
	differs("notify", !slices.Equal(c.describeTargets(), started.describeTargets()))
	return slices.Concat(keys, now.Limits.differences(then.Limits), c.inheritedSecrets(started))
}

func (l limits) differences(other limits) (keys []string) {
	for i, key := range keysOf(reflect.TypeFor[limits]()) {
		if !reflect.ValueOf(l).Field(i).Equal(reflect.ValueOf(other).Field(i)) {
			keys = append(keys, "limits."+key)
		}
	}
	return keys
}

// describeTargets returns a text for each target of notifications, which changes with its meaning.
func (c *Config) describeTargets() (texts []string) {
	for i, k := range c.settings.Notify {
		texts = append(texts, fmt.Sprintf("%q %#v", c.targets[i].Key, k))
	}
	slices.Sort(texts)
	return texts
}

// inheritedSecrets returns the keys of the connections whose variable a Codex that runs already has although
// it should not, or lacks although it should have it.
func (c *Config) inheritedSecrets(started *Config) (keys []string) {
	had := started.CodexEnv(os.Environ())
	wanted := c.CodexEnv(os.Environ())
	for _, table := range c.root.member("connections").all() {
		for _, key := range []string{"from_env", "client_secret_env"} {
			name := table.member(key).text()
			switch {
			case name == "" || hasVariable(had, name) == hasVariable(wanted, name):
			case hasVariable(had, name):
				keys = append(keys, table.member(key).path()+" (a running Codex has inherited "+name+")")
			default:
				keys = append(keys, table.path()+".share_env")
			}
		}
	}
	return keys
}

func hasVariable(env []string, name string) bool {
	return slices.ContainsFunc(env, func(entry string) bool {
		other, _, _ := strings.Cut(entry, "=")
		return strings.EqualFold(other, name) // Windows ignores the case of a variable's name.
	})
}
