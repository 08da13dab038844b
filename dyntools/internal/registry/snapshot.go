package registry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Snapshot is the tools at one moment. It never changes, so a call may keep using its own.
type Snapshot[T comparable] struct {
	entries   map[string]entry[T]
	scripted  map[string]string // It maps the names in Codex's code mode to those that give them.
	fallbacks map[string]func() T
	starting  bool
}

type entry[T comparable] struct {
	tool    T
	toolset string
	linked  bool
}

// Tool returns the tool of a name, which may be a fallback, or the zero T.
func (s *Snapshot[T]) Tool(name string) T {
	e, found := s.entries[name]
	if !found && s.fallsBack(name) {
		return s.fallbacks[name]()
	}
	return e.tool
}

// Fallbacks returns, by name, those of [Rules.Fallbacks] whose names no other tool has taken.
func (s *Snapshot[T]) Fallbacks() []T {
	var tools []T
	for _, name := range slices.Sorted(maps.Keys(s.fallbacks)) {
		if s.fallsBack(name) {
			tools = append(tools, s.fallbacks[name]())
		}
	}
	return tools
}

// fallsBack reports whether a name is a fallback's, and is free. A tool takes it also by
// having the same name in Codex's code mode.
func (s *Snapshot[T]) fallsBack(name string) bool {
	return s.fallbacks[name] != nil && s.scripted[protocol.ScriptName("", name)] == ""
}

// Toolset returns the name of a tool's toolset, or "".
func (s *Snapshot[T]) Toolset(name string) string { return s.entries[name].toolset }

// Linked reports whether [Rules.Link] made the tool, which it does anew for each snapshot.
func (s *Snapshot[T]) Linked(name string) bool { return s.entries[name].linked }

// Starting reports whether a toolset has yet to find its tools.
func (s *Snapshot[T]) Starting() bool { return s.starting }

// Knows reports whether the snapshot has a tool, or can tell that there is none. A
// linked tool is not whole until all the others are there.
func (s *Snapshot[T]) Knows(name string) bool {
	e, found := s.entries[name]
	return !s.starting || found && !e.linked
}

// Sorted returns the tools by name, without the fallbacks.
func (s *Snapshot[T]) Sorted() []T {
	tools := make([]T, 0, len(s.entries))
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		tools = append(tools, s.entries[name].tool)
	}
	return tools
}

func (s *Snapshot[T]) add(rules Rules[T], toolset string, tool T) error {
	name, err := rules.Check(tool)
	if err != nil {
		return err
	}
	scripted := protocol.ScriptName("", name)
	switch other, taken := s.scripted[scripted]; {
	case other == name:
		return fmt.Errorf("two tools are named %q", name)
	case taken:
		const clash = "the tools %q and %q have the same name in Codex's code mode, " +
			"where - and a leading digit become _"
		return fmt.Errorf(clash, other, name)
	}
	s.entries[name] = entry[T]{tool: tool, toolset: toolset}
	s.scripted[scripted] = name
	return nil
}

// same reports whether a model would see no difference between two snapshots.
func (s *Snapshot[T]) same(rules Rules[T], other *Snapshot[T]) bool {
	return maps.EqualFunc(s.entries, other.entries, func(a, b entry[T]) bool {
		return a.tool == b.tool || rules.Version(a.tool) == rules.Version(b.tool)
	})
}
