package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Toolset is a group of tools that share something which must be closed.
type Toolset struct {
	// Name is unique among a runtime's toolsets.
	Name string
	// Version may be empty. A reload leaves an open toolset running if the new one has the same name and version.
	Version string
	// Shared says that the toolsets after it, the tools that stand alone and those of projects use what
	// it opens, as they do connections. It is closed after all of them, also when a reload replaces it.
	Shared bool
	// About may be nil. It describes the toolset in a language such as "uk", or else
	// in English, and must not block. The runtime fills in what it leaves out.
	About func(language string) protocol.Toolset
	// Usage tells the model, in at most 850 bytes, how the tools work together. It is
	// part of the instructions of each declaration that has one of them.
	Usage string
	// Secrets are added to the runtime's.
	Secrets []string
	// Open returns the tools. If it fails, it cleans up after itself.
	Open func(ctx context.Context) ([]*Tool, error)
	// Watch may be nil. It is for tools that take time to find, or that change. It
	// runs on a goroutine of its own until ctx ends, just before Close, and each
	// call of update replaces the toolset's tools. Lists, declarations and calls
	// of unknown tools wait for its first update, so that must come soon, even if
	// it only repeats what Open returned. A tool of such a toolset that is faulty,
	// or whose name is taken, is left out with a warning.
	Watch func(ctx context.Context, update func([]*Tool))
	// Stale may be nil, and must not block. It is asked before a list, a
	// declaration or a call of an unknown tool. If it reports true, these wait for
	// Watch's next update, as they do for its first.
	Stale func() bool
	// Server is nil unless the toolset wraps an MCP server. It describes that server as
	// far as it is known, and must not block.
	Server func() protocol.MCPServer
	// Notices may be nil. It brings what that server says outside any call.
	Notices <-chan Notice
	// ThreadDeclared may be nil, and must not block. It is told the folder of a
	// declaration that names one, just before Stale is asked.
	ThreadDeclared func(cwd string)
	// ThreadEnded may be nil, and must not block. It is told of each thread that is closed,
	// unloaded, archived or deleted, once its calls have been told to stop. It is not told of
	// an unloaded thread that has a job running in this process.
	ThreadEnded func(threadID string)
	// Close may be nil. It is called once: after the calls have been drained, when a later step of
	// start-up or of a reload fails, or when a reload has replaced the toolset and nothing uses it any more.
	Close func(ctx context.Context) error
}

// toolOrGone returns the tool of a stored call.
func toolOrGone(tools snapshot, name string) *Tool {
	return cmp.Or(tools.Tool(name), &Tool{name: name, gone: true})
}

// ConfigError is a fault in the config of a toolset. It never quotes a value that
// may be a secret put in the wrong place.
type ConfigError struct {
	// Key names the setting as the config file does, such as "embeddings.url". It
	// is empty for the config as a whole.
	Key string
	Err error
}

func (e *ConfigError) Error() string { return strings.TrimPrefix(e.Key+": "+e.Err.Error(), ": ") }

func (e *ConfigError) Unwrap() error { return e.Err }

// maxUsage bounds a toolset's usage note, which every thread's context carries.
const maxUsage = 850

// InEnglish returns a [Toolset]'s About that is the same in every language.
func InEnglish(about protocol.Toolset) func(string) protocol.Toolset {
	return func(string) protocol.Toolset { return about }
}

// Toolsets describes the toolsets, by name, once each has found its tools. Tools
// that belong to none are listed as the toolset "general".
func (rt *Runtime) Toolsets(params protocol.ToolsetListParams) *Pending[protocol.ToolsetList] {
	p := newPending[protocol.ToolsetList](rt)
	language := languageOf(params.Locale)
	rt.withAllTools("", func(tools snapshot) {
		var list protocol.ToolsetList
		err := registry.Contain(func() { list.Toolsets = describeToolsets(toolsetsOf(tools), tools, language) })
		p.reply(list, err)
	})
	return p
}

// languageOf returns the first part of a tag such as "uk-UA" or "uk_UA.UTF-8".
func languageOf(locale string) string {
	language, _, _ := strings.Cut(strings.NewReplacer("_", "-", ".", "-").Replace(strings.TrimSpace(locale)), "-")
	return cmp.Or(strings.ToLower(language), "en")
}

func describeToolsets(sets []Toolset, tools snapshot, language string) []protocol.Toolset {
	members := map[string][]*Tool{}
	for _, t := range withoutRelays(tools) {
		toolset := tools.Toolset(t.name)
		members[toolset] = append(members[toolset], t)
	}
	list := []protocol.Toolset{}
	for _, set := range sets {
		list = append(list, set.describe(language, members[set.Name]))
	}
	if loose := members[""]; len(loose) > 0 {
		general := Toolset{Name: "general", About: InEnglish(protocol.Toolset{
			DisplayName: "General", Description: "Tools that stand alone: the built-ins, prompts and Go functions.",
		})}
		list = append(list, general.describe(language, loose))
	}
	slices.SortStableFunc(list, func(a, b protocol.Toolset) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// describe fills in what About leaves out.
func (set Toolset) describe(language string, tools []*Tool) (d protocol.Toolset) {
	if set.About != nil {
		d = set.About(language)
	}
	d.Name = set.Name
	d.Instructions = set.Usage
	d.DisplayName = cmp.Or(d.DisplayName, set.Name)
	d.Locale = cmp.Or(d.Locale, "en")
	d.Category = cmp.Or(d.Category, "general")
	d.Icon = cmp.Or(d.Icon, "wrench")
	d.UIHints = append([]protocol.FieldHint{}, d.UIHints...)
	if d.ConfigSchema == nil {
		d.ConfigSchema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	shown := map[string]string{}
	for _, tool := range d.Tools {
		shown[tool.Name] = tool.DisplayName
	}
	d.Tools = []protocol.ToolName{}
	for _, t := range tools {
		d.Tools = append(d.Tools, protocol.ToolName{Name: t.name, DisplayName: cmp.Or(shown[t.name], t.name)})
	}
	return d
}

// Usage returns the usage notes of all toolsets, without waiting for their tools.
func (rt *Runtime) Usage() string {
	return joinNotes(rt.toolsetsIn(""), func(set Toolset) string { return set.Usage })
}

// instructions returns what a model is told of the toolsets that have one of the tools.
func (rt *Runtime) instructions(all snapshot, tools []*Tool) string {
	return joinNotes(toolsetsOf(all), func(set Toolset) string {
		if !slices.ContainsFunc(tools, func(t *Tool) bool { return all.Toolset(t.name) == set.Name }) {
			return ""
		}
		return set.instructions(rt.options.Secrets)
	})
}

func joinNotes(sets []Toolset, noteOf func(Toolset) string) string {
	var notes []string
	for _, set := range sets {
		if note := noteOf(set); note != "" {
			notes = append(notes, note)
		}
	}
	return strings.Join(notes, "\n\n")
}
