package dyntools

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Tools lists the tools by name, once every toolset has found its own.
func (rt *Runtime) Tools() *Pending[protocol.ToolList] {
	p := newPending[protocol.ToolList](rt)
	rt.shelf.refresh()
	rt.whenStarted(func() {
		tools := rt.shelf.now().sorted()
		list := protocol.ToolList{Tools: []protocol.Tool{}, Total: len(tools)}
		for _, t := range tools {
			list.Tools = append(list.Tools, t.listed())
		}
		rt.replyWithInitStatus(p, list)
	})
	return p
}

func (t *Tool) listed() protocol.Tool {
	return protocol.Tool{
		Name: t.name, Type: t.kind, Description: t.description,
		InputSchema: t.input.JSON, OutputSchema: t.outputSchema(), AllowedCallers: slices.Clone(t.callers),
		ReadOnly: t.readOnly, SupportsInit: t.prepare != nil,
	}
}

// Declaration is [Runtime.Declare] with no thread. It blocks until every toolset
// has found its tools.
func (rt *Runtime) Declaration() protocol.Declaration {
	started := make(chan struct{})
	rt.shelf.refresh()
	rt.whenStarted(func() { close(started) })
	<-started
	return rt.shelf.declare(direct(rt.shelf.now().sorted()))
}

// named returns the tools among names, or all of them if names is nil.
func (c *catalog) named(names []string) []*Tool {
	wanted := slices.Sorted(slices.Values(names))
	return slices.DeleteFunc(c.sorted(), func(t *Tool) bool {
		_, named := slices.BinarySearch(wanted, t.name)
		return names != nil && !named
	})
}

// unknown warns of the names that are no tool's. One that the thread has known is
// a change, and is reported as that.
func (c *catalog) unknown(names []string, known map[string]string) []string {
	strays := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, had := known[name]
		return had || c.tools[name] != nil
	})
	if len(strays) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("tools names what is not a tool: %.400s", fmt.Sprintf("%q", strays))}
}

// direct keeps the tools that a model may call itself.
func direct(tools []*Tool) []*Tool {
	return slices.DeleteFunc(tools, func(t *Tool) bool { return !t.allows(protocol.Direct) })
}

func declare(tools []*Tool) protocol.Declaration {
	groups := map[string][]protocol.DynamicTool{"": {}}
	for _, t := range tools {
		groups[t.namespace()] = append(groups[t.namespace()], t.declaration())
	}
	d := protocol.Declaration{DynamicTools: groups[""]}
	addNamespace := func(name, description string) {
		if len(groups[name]) > 0 {
			d.DynamicTools = append(d.DynamicTools, protocol.DynamicTool{Type: "namespace", Name: name, Description: description, Tools: groups[name]})
		}
	}
	addNamespace(protocol.Namespace, "Tools that may wait for a person's approval or answer.")
	addNamespace(protocol.DeferredNamespace, "More tools, loaded on demand.")
	slices.SortStableFunc(d.DynamicTools, func(a, b protocol.DynamicTool) int { return strings.Compare(a.Name, b.Name) })

	var instructions []string
	if len(groups[protocol.Namespace]) > 0 {
		d.Config.DirectOnly = []string{protocol.Namespace}
		instructions = append(instructions, "Tools in the "+protocol.Namespace+" namespace may wait for a person. Call them directly, not from a script, "+
			"and wait for the result. If a person refuses a call, do not repeat it or work around the refusal.")
	}
	if slices.ContainsFunc(tools, func(t *Tool) bool { return !t.readOnly }) {
		instructions = append(instructions, "If a tool reports that its outcome is unknown, check whether it took effect before you call it again.")
	}
	d.Instructions = strings.Join(instructions, " ")
	return d
}

func (t *Tool) namespace() string {
	switch {
	case t.waits():
		return protocol.Namespace
	case t.deferred:
		return protocol.DeferredNamespace
	}
	return ""
}

func (t *Tool) declaration() protocol.DynamicTool {
	description := t.description
	if limits := t.input.Limits(); len(limits) > 0 {
		description += "\n\nLimits on the arguments:\n- " + strings.Join(limits, "\n- ")
	}
	return protocol.DynamicTool{
		Type: "function", Name: t.name, Description: description,
		InputSchema: t.input.JSON, OutputSchema: t.outputSchema(), DeferLoading: t.deferred,
	}
}

// version digests what a thread knows of a tool. It is "" for one that has gone.
func (t *Tool) version() string {
	if t == nil {
		return ""
	}
	input, _ := schema.Canonical(t.input.JSON)      // it has been compiled
	output, _ := schema.Canonical(t.outputSchema()) // nil if there is none
	sum := digest([]byte(t.namespace()), []byte(t.description), input, output, strconv.AppendBool(nil, t.allows(protocol.Direct)))
	return hex.EncodeToString(sum[:12])
}

// versions returns the current versions of the tools that a thread knew, and of
// those that it is told of now.
func (c *catalog) versions(known map[string]string, declared []*Tool) map[string]string {
	versions := map[string]string{}
	for _, t := range declared {
		versions[t.name] = t.version()
	}
	for name := range known {
		if _, done := versions[name]; !done {
			versions[name] = c.tools[name].version()
		}
	}
	return versions
}

// changesSince names the known tools that have changed or gone, or returns "".
func (c *catalog) changesSince(known map[string]string) string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(known)) {
		switch version := c.tools[name].version(); {
		case version == known[name] || known[name] == "":
		case version == "":
			changes = append(changes, "the tool "+name+" was removed")
		default:
			changes = append(changes, "the tool "+name+" changed")
		}
	}
	return strings.Join(changes, ", ")
}
