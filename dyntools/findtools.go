package dyntools

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/rank"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/threads"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const findToolsDescription = "Search all of the sidecar's tools, also those that you have not been shown. " +
	"It gives the best matches with their descriptions and input schemas, and says how to call each."

const findToolsSchema = `{"type":"object","properties":{"query":{"type":"string",` +
	`"description":"A few words for what you want to do, or a tool's name. An empty query lists the tools."}},` +
	`"required":["query"],"additionalProperties":false}`

const (
	maxQuery = 2000
	// A result has at most maxDefinitions tools in full, and maxOthers more by name.
	maxDefinitions = 8
	maxOthers      = 60
	// noteRoom is kept for the result's note.
	noteRoom = 300
)

// isFinder reports whether a tool, which may be nil, is the sidecar's find_tools or call_tool.
func (t *Tool) isFinder() bool {
	return t != nil && t.own && (t.name == protocol.ToolFindTools || t.name == protocol.ToolCallTool)
}

// canFind is false if a configured tool has taken the name of find_tools or call_tool.
func canFind(all snapshot) bool {
	return all.Tool(protocol.ToolFindTools).isFinder() && all.Tool(protocol.ToolCallTool).isFinder()
}

func findToolsTool() *Tool {
	return NewTool(protocol.ToolFindTools, findToolsDescription, []byte(findToolsSchema), findTools, ReadOnly())
}

// findings is the result of find_tools. The note comes first, since it says what is missing.
type findings struct {
	Note  string      `json:"note"`
	Tools []foundTool `json:"tools"`
	// Others names the next best matches.
	Others []string `json:"others,omitempty"`
	// Instructions are those of the toolsets of the tools that the thread was not declared.
	Instructions map[string]string `json:"instructions,omitempty"`
}

type foundTool struct {
	Name         string          `json:"name"`
	Toolset      string          `json:"toolset,omitempty"`
	CallWith     string          `json:"callWith"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema,omitzero"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
}

func findTools(_ context.Context, call *Call) (Result, error) {
	x := call.execution
	query := strings.TrimSpace(call.Text("query"))
	if len(query) > maxQuery {
		return Failure("%sthe query has %d bytes, and the limit is %d.", invalidPrefix, len(query), maxQuery), nil
	}
	thread, err := x.rt.threads.Use(call.ThreadID)
	if err != nil {
		return Result{}, err
	}
	s := &search{execution: x, thread: thread, all: x.rt.toolsIn(thread.Cwd), room: x.shortText() - noteRoom}
	s.run(query)
	value, err := encodeValue(s.found)
	return JSON(value), err
}

// callable returns, by name, the configured tools that a model may call. allowed is its thread's list, or nil.
func callable(all snapshot, allowed []string) []*Tool {
	return slices.DeleteFunc(withoutRelays(all), func(t *Tool) bool {
		return !t.allows(protocol.Direct) || !threads.Allows(allowed, t.name)
	})
}

// search is one call of find_tools.
type search struct {
	*execution
	thread persist.Thread
	all    snapshot
	found  findings
	room   int // It is how many more bytes the host is sure to pass on.
}

func (s *search) run(query string) {
	tools := callable(s.all, s.rt.threads.Allowed(s.thread))
	matches := s.rank(tools, query)
	s.found.Tools = []foundTool{}
	if len(matches) == 0 {
		s.addNames(tools)
		const format = "No tool matches. This thread may call %d; others names %d of them."
		s.found.Note = fmt.Sprintf(format, len(tools), len(s.found.Others))
		return
	}
	forNames := s.room / 10
	s.room -= forNames
	s.addDefinitions(matches)
	s.room += forNames
	rest := matches[len(s.found.Tools):]
	s.addNames(rest)
	s.found.Note = `Call a tool through its callWith, with its "name" and "arguments".`
	if len(rest) > 0 {
		const format = "Of %d matches, %d are left out, and others names %d of those. " +
			"Search for a name to get its schema, or use other words. %s"
		s.found.Note = fmt.Sprintf(format, len(matches), len(rest), len(s.found.Others), s.found.Note)
	}
}

// rank returns the tools that fit a query, best first. A tool that the query names is the best.
func (s *search) rank(tools []*Tool, query string) (matches []*Tool) {
	if query == "" || query == "*" {
		return tools
	}
	documents := make([]rank.Document, len(tools))
	for i, t := range tools {
		documents[i] = rank.Document{
			{Text: t.name, Weight: 4},
			{Text: s.all.Toolset(t.name), Weight: 1},
			{Text: t.description, Weight: 1.5},
			{Text: strings.Join(t.argumentNames(), " "), Weight: 1},
		}
	}
	name := protocol.ScriptName("", withoutNamespace(query))
	isNamed := func(t *Tool) bool { return strings.EqualFold(protocol.ScriptName("", t.name), name) }
	matches = slices.DeleteFunc(slices.Clone(tools), func(t *Tool) bool { return !isNamed(t) })
	for _, i := range rank.Best(query, documents) {
		if !isNamed(tools[i]) {
			matches = append(matches, tools[i])
		}
	}
	return matches
}

func (t *Tool) argumentNames() []string {
	properties, _ := schema.Decode(t.input.JSON)["properties"].(map[string]any)
	return slices.Collect(maps.Keys(properties))
}

// addDefinitions gives the best matches in full, for as long as they fit. The very best is
// always given, in one way or another.
func (s *search) addDefinitions(matches []*Tool) {
	for i, t := range matches[:min(len(matches), maxDefinitions)] {
		found := s.define(t)
		if sizeOf(found) > s.room && i == 0 {
			found = s.putAside(found)
		} else if sizeOf(found) > s.room {
			return
		}
		s.room -= sizeOf(found)
		s.found.Tools = append(s.found.Tools, found)
		if _, declared := s.thread.Tools[t.name]; !declared { // Otherwise the declaration had them.
			s.addInstructions(found.Toolset)
		}
	}
}

// define masks what it returns, so that its size is known.
func (s *search) define(t *Tool) foundTool {
	declared := t.declared()
	secrets := s.rt.options.Secrets
	found := foundTool{
		Name:        t.name,
		Toolset:     s.all.Toolset(t.name),
		CallWith:    protocol.ToolCallTool,
		Description: secrets.Mask(declared.Description),
		InputSchema: secrets.set().JSON(declared.InputSchema),
	}
	if declared.OutputSchema != nil {
		found.OutputSchema = secrets.set().JSON(declared.OutputSchema)
	}
	_, hasTopLevel := s.thread.Tools[protocol.ToolCallTool] // The host may have taken that name.
	if t.waits() || s.thread.Told != nil && !hasTopLevel {
		found.CallWith = waitingCallTool
	}
	return found
}

// putAside shortens a definition that is too long for a result. If need be, it is kept for read_output.
func (s *search) putAside(found foundTool) foundTool {
	found.OutputSchema = nil
	if sizeOf(found) <= s.room {
		return found
	}
	input := jsontext.Value(found.InputSchema).Clone()
	_ = input.Indent(jsontext.WithIndent(" ")) // If it fails, the schema stays on one line.
	found.Description = s.keepAside("definition", found.Description+"\n\ninputSchema:\n"+string(input))
	found.InputSchema = nil
	return found
}

// addInstructions gives the model those of a toolset.
func (s *search) addInstructions(toolset string) {
	if _, added := s.found.Instructions[toolset]; added {
		return
	}
	sets := toolsetsOf(s.all)
	i := slices.IndexFunc(sets, func(set Toolset) bool { return set.Name == toolset })
	if i < 0 {
		return
	}
	text := sets[i].instructions(s.rt.options.Secrets)
	if text == "" {
		return
	}
	if sizeOf(text) > s.room/2 {
		text = s.keepAside("text", text)
	}
	if s.found.Instructions == nil {
		s.found.Instructions = map[string]string{}
	}
	s.found.Instructions[toolset] = text
	s.room -= sizeOf(toolset) + sizeOf(text)
}

// keepAside keeps a masked text as an output, and returns the sentence that stands in for it.
func (s *search) keepAside(what, text string) string {
	kept := s.newLog(new(callTag).outputID(), false).Finish(true, []byte(text))
	if kept == nil || kept.ID == "" {
		return fmt.Sprintf("The %s has %d bytes, which is too long to give here.", what, len(text))
	}
	const format = "The %s has %d bytes, which is too long to give here. Read it with %s, under the id %s."
	return fmt.Sprintf(format, what, len(text), protocol.ToolReadOutput, kept.ID)
}

func (s *search) addNames(tools []*Tool) {
	for _, t := range tools[:min(len(tools), maxOthers)] {
		s.room -= sizeOf(t.name)
		if s.room < 0 {
			return
		}
		s.found.Others = append(s.found.Others, t.name)
	}
}

// sizeOf returns how many bytes a value takes in a JSON list.
func sizeOf(value any) int {
	encoded, _ := encodeValue(value) // It is given only strings, and schemas that have been parsed.
	return len(encoded) + len(",")
}
