package dyntools

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Tools lists the configured tools by name, once every toolset has found its own.
func (rt *Runtime) Tools() *Pending[protocol.ToolList] {
	p := newPending[protocol.ToolList](rt)
	rt.withAllTools("", func(tools snapshot) {
		list := protocol.ToolList{Tools: []protocol.Tool{}}
		for _, t := range withoutRelays(tools) {
			list.Tools = append(list.Tools, t.listed())
		}
		list.Total = len(list.Tools)
		if !slices.ContainsFunc(list.Tools, func(t protocol.Tool) bool { return t.SupportsInit }) {
			p.reply(list, nil)
			return
		}
		rt.inits.Enqueue(func() {
			jobs, err := rt.inits.List()
			if err != nil { // A list is worth having without them.
				rt.options.Log.Warn().Err(err).Msg("the init jobs could not be read")
			}
			protocol.SetInitStatus(list.Tools, initJobsOf(tools, jobs))
			p.reply(list, nil)
		})
	})
	return p
}

// AllTools is [Runtime.Tools] with the sidecar's own tools, and with no init status. It is for a
// host that shows the list to a model, and can change it: find_tools and call_tool are left out.
func (rt *Runtime) AllTools() *Pending[protocol.ToolList] { return rt.AllToolsIn("") }

// AllToolsIn is [Runtime.AllTools] for a thread that works in a folder.
func (rt *Runtime) AllToolsIn(cwd string) *Pending[protocol.ToolList] {
	p := newPending[protocol.ToolList](rt)
	rt.withAllTools(cwd, func(tools snapshot) {
		all := append(withoutRelays(tools), slices.DeleteFunc(tools.Fallbacks(), (*Tool).isFinder)...)
		slices.SortFunc(all, byName)
		var list protocol.ToolList
		for _, t := range all {
			list.Tools = append(list.Tools, t.listed())
		}
		list.Total = len(list.Tools)
		p.reply(list, nil)
	})
	return p
}

func (t *Tool) listed() protocol.Tool {
	return protocol.Tool{
		Name: t.name, Type: t.kind, Description: t.description,
		InputSchema: t.input.JSON, OutputSchema: t.outputSchema(), AllowedCallers: slices.Clone(t.callers),
		ReadOnly: !t.hasEffects(), SupportsInit: t.prepare != nil, MCP: t.wrapped,
		Background: t.background, Own: t.own, Approval: t.approval != nil, Rules: len(t.policy.rules),
	}
}

// hasEffects is also true of job_stop, which is only spared the journal because it may run twice.
func (t *Tool) hasEffects() bool { return !t.readOnly || t.own && t.name == protocol.ToolJobStop }

// Declaration is [Runtime.Declare] with no thread. It blocks until every toolset
// has found its tools.
func (rt *Runtime) Declaration() protocol.Declaration { return rt.DeclarationIn("") }

// DeclarationIn is [Runtime.Declaration] for a thread that is about to start in a folder.
// An MCP server that needs a thread's folder, and has not started yet, is tried in that one.
func (rt *Runtime) DeclarationIn(cwd string) protocol.Declaration {
	rt.announceFolder(cwd)
	started := make(chan snapshot, 1)
	rt.withAllTools(cwd, func(tools snapshot) { started <- tools })
	all := <-started
	var params protocol.DeclareParams
	d := rt.declaration(all, rt.toDeclare(all, params), params)
	if canFind(all) {
		d.Versions = versionsOf(callable(all, nil))
	}
	return d
}

// declaration has the usage notes of the toolsets that have a tool in it.
func (rt *Runtime) declaration(all snapshot, tools []*Tool, params protocol.DeclareParams) protocol.Declaration {
	d := declare(tools)
	if canFind(all) && slices.ContainsFunc(tools, (*Tool).isFinder) {
		d.Instructions += "\n\n" + finderInstructions(costsOf(all, rt.limitFor(params)), tools)
	}
	d.Instructions = strings.TrimSpace(d.Instructions + "\n\n" + rt.instructions(all, tools))
	return d
}

// toDeclare returns the tools that a declaration asks for, but for those that are left to find_tools.
func (rt *Runtime) toDeclare(all snapshot, params protocol.DeclareParams) []*Tool {
	tools := named(all, params)
	if params.Tools != nil || params.Format == protocol.FormatResponses {
		return tools
	}
	return withinLimit(tools, costsOf(all, rt.limitFor(params)))
}

// named returns the tools that a declaration asks for. Only the Responses API is told of
// those that a model may not call itself.
func named(tools snapshot, params protocol.DeclareParams) []*Tool {
	wanted := slices.Sorted(slices.Values(params.Tools))
	configured := slices.DeleteFunc(withoutRelays(tools), func(t *Tool) bool {
		_, found := slices.BinarySearch(wanted, t.name)
		return params.Tools != nil && !found || params.Format != protocol.FormatResponses && !t.allows(protocol.Direct)
	})
	return withOwnTools(tools, configured, params)
}

// unknownNames warns of the names that are no tool's. One that the thread has known is
// a change, and is reported as that.
func unknownNames(tools snapshot, names []string, known map[string]string) []string {
	strays := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, had := known[name]
		return had || tools.Tool(name) != nil
	})
	if len(strays) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("tools names what is not a tool: %.400s", fmt.Sprintf("%q", strays))}
}

func declare(tools []*Tool) protocol.Declaration {
	groups := map[string][]protocol.DynamicTool{"": {}}
	for _, t := range tools {
		groups[t.namespace()] = append(groups[t.namespace()], t.declared())
		if t.isFinder() { // A script can call only what is outside the namespace.
			groups[""] = append(groups[""], t.declared())
		}
	}
	d := protocol.Declaration{DynamicTools: groups[""]}
	addNamespace := func(name, description string) {
		if len(groups[name]) > 0 {
			group := protocol.DynamicTool{Type: "namespace", Name: name, Description: description, Tools: groups[name]}
			d.DynamicTools = append(d.DynamicTools, group)
		}
	}
	addNamespace(protocol.Namespace, describeNamespace(tools))
	addNamespace(protocol.DeferredNamespace, "More tools, loaded on demand.")
	slices.SortStableFunc(d.DynamicTools, func(a, b protocol.DynamicTool) int { return cmp.Compare(a.Name, b.Name) })

	var instructions []string
	if len(groups[protocol.Namespace]) > 0 {
		d.Config.DirectOnly = []string{protocol.Namespace}
	}
	if slices.ContainsFunc(tools, mayLeadToWait) {
		instructions = append(instructions, "Tools in the "+protocol.Namespace+" namespace may wait for a person.",
			"Call them directly, not from a script, and wait for the result.",
			"If a person refuses a call, do not repeat it or work around the refusal.")
	}
	if slices.ContainsFunc(tools, func(t *Tool) bool { return !t.readOnly || t.isFinder() }) {
		instructions = append(instructions,
			"If a tool reports that its outcome is unknown, check whether it took effect before you call it again.")
	}
	d.Instructions = strings.Join(instructions, " ")
	return d
}

// declared returns the tool as a Codex thread is declared it.
func (t *Tool) declared() protocol.DynamicTool {
	declared := t.declaration()
	if t.background { // A job's handle does not fit it.
		declared.OutputSchema = nil
	}
	return declared
}

func mayLeadToWait(t *Tool) bool { return t.waits() || t.isFinder() }

func describeNamespace(tools []*Tool) string {
	if !slices.ContainsFunc(tools, mayLeadToWait) {
		return "Tools for background jobs and long output."
	}
	return "Tools that may wait for a person's approval or answer, and tools for background jobs and long output."
}

func (t *Tool) namespace() string {
	switch {
	case t.waits(), t.own:
		return protocol.Namespace
	case t.deferred:
		return protocol.DeferredNamespace
	}
	return ""
}

// version digests what a thread knows of a tool. It is "" for one that has gone. So it is for
// the sidecar's own tools, whose wording may change with any release and must break no thread.
func (t *Tool) version() string {
	if t == nil || t.own {
		return ""
	}
	return t.cachedVersion()
}

func (t *Tool) computeVersion() string {
	input, _ := schema.Canonical(t.input.JSON)      // It has been compiled.
	output, _ := schema.Canonical(t.outputSchema()) // It is nil if there is none.
	direct := strconv.AppendBool(nil, t.allows(protocol.Direct))
	sum := digest([]byte(t.namespace()), []byte(t.description), input, output, direct)
	return hex.EncodeToString(sum[:12])
}

// versions returns the current versions of the tools that a thread knew, and of
// those that it is told of now.
func versions(tools snapshot, known map[string]string, declared []*Tool) map[string]string {
	versions := map[string]string{}
	for name := range known {
		versions[name] = tools.Tool(name).version()
	}
	for _, t := range declared {
		versions[t.name] = t.version()
	}
	return versions
}

// toolChanges has the names of a thread's tools that have changed or gone.
type toolChanges struct{ changed, removed []string }

func changesSince(tools snapshot, known map[string]string) (changes toolChanges) {
	for _, name := range slices.Sorted(maps.Keys(known)) {
		switch version := tools.Tool(name).version(); {
		case version == known[name] || known[name] == "":
		case version == "":
			changes.removed = append(changes.removed, name)
		default:
			changes.changed = append(changes.changed, name)
		}
	}
	return changes
}

func (c toolChanges) count() int { return len(c.changed) + len(c.removed) }

// namesInWarning is how many tools of each kind a warning of changes names.
const namesInWarning = 3

// describe names at most that many tools of each kind, and counts the rest.
func (c toolChanges) describe(most int) string {
	parts := []string{"since the thread was declared"}
	add := func(names []string, ofOne, ofMany string) {
		list := strings.Join(names[:min(len(names), most)], ", ")
		if len(names) > most {
			list += fmt.Sprintf(" and %d more", len(names)-most)
		}
		switch {
		case len(names) == 1:
			parts = append(parts, "the tool "+list+" "+ofOne)
		case len(names) > 1:
			parts = append(parts, fmt.Sprintf("%d tools %s (%s)", len(names), ofMany, list))
		}
	}
	add(c.changed, "changed", "changed")
	add(c.removed, "was removed", "were removed")
	return strings.Join(parts, ", ")
}
