package dyntools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// catalog is a runtime's tools at one moment. It does not change once linked.
type catalog struct {
	tools    map[string]*Tool
	scripted map[string]string // names in code mode, to the names that give them
	toolsets map[string]string // names of tools, to those of their toolsets
	starting bool              // a toolset has yet to find its tools
}

func newCatalog() *catalog {
	return &catalog{tools: map[string]*Tool{}, scripted: map[string]string{}, toolsets: map[string]string{}}
}

func (c *catalog) clone() *catalog {
	return &catalog{tools: maps.Clone(c.tools), scripted: maps.Clone(c.scripted), toolsets: maps.Clone(c.toolsets)}
}

// knows reports whether the catalog has a tool, or can tell that there is none.
// One that runs programs is not whole until all that they may call are there.
func (c *catalog) knows(tool string) bool {
	t := c.tools[tool]
	return !c.starting || t != nil && t.describe == nil
}

// same reports whether a model would see no difference between two catalogs.
func (c *catalog) same(other *catalog) bool {
	return maps.EqualFunc(c.tools, other.tools, func(a, b *Tool) bool { return a == b || a.version() == b.version() })
}

func (c *catalog) add(toolset string, t *Tool) error {
	if t == nil || t.run == nil && t.err == nil {
		return errors.New("a tool must come from Func or NewTool")
	}
	if err := t.Check(); err != nil {
		return err
	}
	switch other, taken := c.scripted[protocol.ScriptName("", t.name)]; {
	case other == t.name:
		return fmt.Errorf("two tools are named %q", t.name)
	case taken:
		return fmt.Errorf("the tools %q and %q have the same name in Codex's code mode, where - and a leading digit become _", other, t.name)
	}
	c.tools[t.name], c.scripted[protocol.ScriptName("", t.name)], c.toolsets[t.name] = t, t.name, toolset
	return nil
}

func (c *catalog) sorted() []*Tool {
	return slices.SortedFunc(maps.Values(c.tools), func(a, b *Tool) int { return strings.Compare(a.name, b.name) })
}
