package dyntools

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file decides which toolsets a Codex thread is declared, and which are left to find_tools.

// generalToolset stands for the tools that belong to no toolset.
const generalToolset = "general"

// Costs says what each toolset adds to the declaration of a thread in the runtime's folder,
// once each has found its tools.
func (rt *Runtime) Costs() *Pending[protocol.Costs] {
	p := newPending[protocol.Costs](rt)
	rt.withAllTools("", func(all snapshot) { p.reply(rt.wholeCosts(all), nil) })
	return p
}

// wholeCosts adds to the toolsets' costs all else that a declaration has.
func (rt *Runtime) wholeCosts(all snapshot) protocol.Costs {
	var params protocol.DeclareParams
	tools := rt.toDeclare(all, params)
	declaration := rt.declaration(all, tools, params)
	costs := costsOf(all, rt.limitFor(params))
	costs.InstructionBytes = len(declaration.Instructions)
	for _, t := range tools {
		if t.own {
			costs.OwnTools++
		}
	}
	total := 0
	for _, declared := range declaration.DynamicTools {
		if declared.Type != "namespace" || declared.Name != protocol.DeferredNamespace {
			total += sizeOf(declared)
		}
	}
	costs.OwnBytes = total - costs.DeclaredBytes()
	return costs
}

// limitFor returns how many bytes of tools a declaration may have. A host that lists the only
// tools that a thread may call gets them all.
func (rt *Runtime) limitFor(params protocol.DeclareParams) int {
	if params.NoLimit || params.Tools != nil && !params.ServeUnlisted {
		return math.MaxInt
	}
	return rt.declaredToolsLimit()
}

// costsOf leaves out the largest toolsets until the rest are within the limit.
func costsOf(all snapshot, limit int) protocol.Costs {
	sets := map[string]protocol.ToolsetCost{}
	total := 0
	for _, t := range withoutRelays(all) {
		if !t.allows(protocol.Direct) {
			continue
		}
		name := toolsetOf(all, t)
		set, seen := sets[name]
		if !seen {
			set = protocol.ToolsetCost{Name: name, Tools: map[string]int{}}
		}
		cost := t.cost()
		set.Tools[t.name] = cost
		set.Bytes += cost
		total += cost
		sets[name] = set
	}
	costs := protocol.Costs{Limit: limit}
	costs.Toolsets = slices.SortedFunc(maps.Values(sets), func(a, b protocol.ToolsetCost) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	for i := 0; canFind(all) && total > limit && i < len(costs.Toolsets); i++ {
		costs.Toolsets[i].LeftOut = true
		total -= costs.Toolsets[i].Bytes
	}
	return costs
}

func toolsetOf(all snapshot, t *Tool) string { return cmp.Or(all.Toolset(t.name), generalToolset) }

// cost returns how many bytes a tool adds to each request. Codex cannot defer one that is direct-only.
func (t *Tool) cost() int {
	if t.namespace() == protocol.DeferredNamespace {
		return 0
	}
	return sizeOf(t.declared())
}

// withinLimit drops the tools of the toolsets that are left to find_tools.
func withinLimit(tools []*Tool, costs protocol.Costs) []*Tool {
	leftOut := map[string]int{}
	for _, set := range costs.Toolsets {
		if set.LeftOut {
			maps.Copy(leftOut, set.Tools)
		}
	}
	return slices.DeleteFunc(tools, func(t *Tool) bool {
		_, found := leftOut[t.name]
		return found
	})
}

const (
	// The instructions have a line for at most maxToolsetLines toolsets.
	maxToolsetLines = 40
	// exampleRoom is how many bytes of such a line name tools.
	exampleRoom = 120
)

const findToolsInstructions = "The sidecar may have more tools than you are shown, and they can change. " +
	"Before you conclude that no tool does something, search with " + protocol.ToolFindTools +
	", and call what it gives with " + protocol.ToolCallTool + "."

// finderInstructions tells the model of find_tools, with a line for each toolset that is left to
// that or has deferred tools. A model that Codex does not know has no other way to find those.
func finderInstructions(costs protocol.Costs, declared []*Tool) string {
	shown := map[string]bool{}
	for _, t := range declared {
		shown[t.name] = t.namespace() != protocol.DeferredNamespace
	}
	var lines []string
	for _, set := range costs.Toolsets {
		hidden := slices.DeleteFunc(slices.Sorted(maps.Keys(set.Tools)), func(name string) bool {
			_, isDeclared := shown[name]
			return shown[name] || !isDeclared && !set.LeftOut
		})
		switch {
		case len(hidden) == 0:
		case set.LeftOut:
			lines = append(lines, fmt.Sprintf("- %s: %s (%s)", set.Name, countTools(len(hidden)), examples(hidden)))
		default: // Whoever defers a tool wants nothing of it in the prompt.
			lines = append(lines, fmt.Sprintf("- %s: %s", set.Name, countTools(len(hidden))))
		}
	}
	if len(lines) == 0 {
		return findToolsInstructions
	}
	if more := len(lines) - maxToolsetLines; more > 0 {
		lines = append(lines[:maxToolsetLines], fmt.Sprintf("- and %d more toolsets", more))
	}
	return findToolsInstructions + " These toolsets have tools that you are not shown:\n" + strings.Join(lines, "\n")
}

func countTools(n int) string {
	if n == 1 {
		return "1 tool"
	}
	return fmt.Sprintf("%d tools", n)
}

// examples names all of a few tools, or some from all over a long list.
func examples(names []string) string {
	const few = 4
	if all := strings.Join(names, ", "); len(all) <= exampleRoom || len(names) <= few {
		return all
	}
	var chosen []string
	for i := range few {
		chosen = append(chosen, names[i*len(names)/few])
	}
	return "such as " + strings.Join(chosen, ", ")
}
