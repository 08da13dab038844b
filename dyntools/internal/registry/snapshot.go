package registry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Snapshot is the tools at one moment. It never changes, so a call may keep using its own.
type Snapshot[T comparable] struct {
	entries   map[string]Entry[T]
	scripted  map[string]string // It maps the names in Codex's code mode to those that give them.
	fallbacks map[string]func() T
	origins   []*Origin[T] // The user's come first.
	watches   bool         // One of them does.

	userSettings, projectSettings any

	generation             *Generation
	starting, userStarting bool
}

// Entry is a tool of a snapshot.
type Entry[T comparable] struct {
	Tool T
	// Origin must be held while the tool is used.
	Origin *Origin[T]
	// Project is "" for a tool of the user's.
	Project string
	// Linked says that [Rules.Link] made the tool, which it does anew for each snapshot.
	Linked bool
}

func newSnapshot[T comparable]() *Snapshot[T] {
	return &Snapshot[T]{entries: map[string]Entry[T]{}, scripted: map[string]string{}}
}

// build joins the user's tools and those of a project, which may be nil. It leaves out a watched tool that
// is faulty or whose name is taken, since that comes from outside and nobody here can mend it. So it does
// a project's tool whose name is taken.
func build[T comparable](rules Rules[T], user, project *scope[T]) (*Snapshot[T], error) {
	s := newSnapshot[T]()
	s.fallbacks = rules.Fallbacks
	s.userSettings = user.settings
	s.addScope(rules, user)
	if project != nil {
		s.projectSettings = project.settings
		s.addScope(rules, project)
	}
	linked, err := rules.Link(s.Sorted(), user.settings, s.watches)
	for name, tool := range linked {
		e := s.entries[name]
		e.Tool = tool
		e.Linked = true
		s.entries[name] = e
	}
	return s, err
}

// addScope adds first the tools that do not change.
func (s *Snapshot[T]) addScope(rules Rules[T], from *scope[T]) {
	s.origins = append(s.origins, from.origins...)
	for _, watched := range []bool{false, true} {
		for _, o := range from.origins {
			if watched != (o.set.Watch != nil) {
				continue
			}
			s.watches = s.watches || watched
			for _, tool := range o.tools {
				if err := s.add(rules, Entry[T]{Tool: tool, Origin: o, Project: o.project}); err != nil {
					from.warn(err, o.set.Name, "a tool is left out")
				}
			}
		}
	}
}

// Entry returns the tool of a name, which may be a fallback, or the zero Entry.
func (s *Snapshot[T]) Entry(name string) Entry[T] {
	e, found := s.entries[name]
	if !found && s.fallsBack(name) {
		e.Tool = s.fallbacks[name]()
	}
	return e
}

// Tool returns only the tool of [Snapshot.Entry].
func (s *Snapshot[T]) Tool(name string) T { return s.Entry(name).Tool }

// Settings returns the [Source.Settings] of the user or, given its name, of the snapshot's project.
func (s *Snapshot[T]) Settings(project string) any {
	if project == "" {
		return s.userSettings
	}
	return s.projectSettings
}

// Generation returns the generation that the snapshot belongs to.
func (s *Snapshot[T]) Generation() *Generation { return s.generation }

// Toolsets returns the [Toolset.Value] of each toolset, in order. The user's come first.
func (s *Snapshot[T]) Toolsets() (values []any) {
	for _, o := range s.origins {
		if o.set.Value != nil {
			values = append(values, o.set.Value)
		}
	}
	return values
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
func (s *Snapshot[T]) Toolset(name string) string {
	if o := s.entries[name].Origin; o != nil {
		return o.set.Name
	}
	return ""
}

// Starting reports whether a toolset has yet to find its tools.
func (s *Snapshot[T]) Starting() bool { return s.starting }

// Knows reports whether the snapshot has a tool, or can tell that there is none. A
// linked tool is not whole until all the others are there, and a toolset of the user's
// that is starting may yet take the name of a project's tool.
func (s *Snapshot[T]) Knows(name string) bool {
	e, found := s.entries[name]
	return !s.starting || found && !e.Linked && (e.Project == "" || !s.userStarting)
}

// Sorted returns the tools by name, without the fallbacks.
func (s *Snapshot[T]) Sorted() []T {
	tools := make([]T, 0, len(s.entries))
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		tools = append(tools, s.entries[name].Tool)
	}
	return tools
}

func (s *Snapshot[T]) addAll(rules Rules[T], tools []T) error {
	for _, tool := range tools {
		if err := s.add(rules, Entry[T]{Tool: tool}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot[T]) add(rules Rules[T], e Entry[T]) error {
	name, err := rules.Check(e.Tool)
	if err != nil {
		return err
	}
	scripted := protocol.ScriptName("", name)
	switch other, taken := s.scripted[scripted]; {
	case e.Project != "" && s.fallbacks[scripted] != nil:
		return fmt.Errorf("a project's tool cannot have the name %q, which is one of the sidecar's own", name)
	case taken && s.entries[other].Project != e.Project:
		return fmt.Errorf("a project's tool %q cannot replace the user's tool %q", name, other)
	case other == name:
		return fmt.Errorf("two tools are named %q", name)
	case taken:
		const clash = "the tools %q and %q have the same name in Codex's code mode, " +
			"where - and a leading digit become _"
		return fmt.Errorf(clash, other, name)
	}
	s.entries[name] = e
	s.scripted[scripted] = name
	return nil
}

// same reports whether a host would see no difference between two snapshots.
func (s *Snapshot[T]) same(rules Rules[T], other *Snapshot[T]) bool {
	return maps.EqualFunc(s.entries, other.entries, func(a, b Entry[T]) bool {
		return a.Tool == b.Tool || rules.Same(a.Tool, b.Tool)
	})
}
