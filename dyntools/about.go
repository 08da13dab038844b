package dyntools

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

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
	rt.withAllTools(func(tools snapshot) {
		var list protocol.ToolsetList
		err := registry.Contain(func() error {
			list.Toolsets = describeToolsets(rt.toolsets, tools, languageOf(params.Locale))
			return nil
		})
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
	for _, t := range tools.Sorted() {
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
func (rt *Runtime) Usage() string { return usageOf(rt.toolsets, func(string) bool { return true }) }

func usageOf(sets []Toolset, wanted func(toolset string) bool) string {
	var notes []string
	for _, set := range sets {
		if set.Usage != "" && wanted(set.Name) {
			notes = append(notes, set.Usage)
		}
	}
	return strings.Join(notes, "\n\n")
}
