package dyntools

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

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
	rt.shelf.refresh()
	rt.whenStarted(func() {
		var list protocol.ToolsetList
		err := contain(func() error {
			list.Toolsets = rt.shelf.describe(languageOf(params.Locale))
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

func (s *shelf) describe(language string) []protocol.Toolset {
	c, members := s.now(), map[string][]*Tool{}
	for _, t := range c.sorted() {
		members[c.toolsets[t.name]] = append(members[c.toolsets[t.name]], t)
	}
	list := []protocol.Toolset{}
	for _, set := range s.opened {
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
	d.Name, d.Instructions, d.DisplayName = set.Name, set.Usage, cmp.Or(d.DisplayName, set.Name)
	d.Locale, d.Category, d.Icon = cmp.Or(d.Locale, "en"), cmp.Or(d.Category, "general"), cmp.Or(d.Icon, "wrench")
	if d.UIHints = append([]protocol.FieldHint{}, d.UIHints...); d.ConfigSchema == nil {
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
func (rt *Runtime) Usage() string { return rt.shelf.usage(func(string) bool { return true }) }

func (s *shelf) usage(wanted func(toolset string) bool) string {
	var notes []string
	for _, set := range s.opened {
		if set.Usage != "" && wanted(set.Name) {
			notes = append(notes, set.Usage)
		}
	}
	return strings.Join(notes, "\n\n")
}

// declare adds to a declaration the usage notes of the toolsets that have a tool in it.
func (s *shelf) declare(tools []*Tool) protocol.Declaration {
	d, c := declare(tools), s.now()
	d.Instructions = strings.TrimSpace(d.Instructions + "\n\n" + s.usage(func(toolset string) bool {
		return slices.ContainsFunc(tools, func(t *Tool) bool { return c.toolsets[t.name] == toolset })
	}))
	return d
}
