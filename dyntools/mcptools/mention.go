package mcptools

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// roster finds the tools that a config mentions. People copy a name from the
// server's manual, from our list, or from a script, so each of those counts.
type roster struct {
	prefix string
	owns   []string          // sorted
	served map[string]string // by own name
}

// spellings returns a tool's names, the most exact first.
func (r roster) spellings(own string) [4][]string {
	served := r.served[own]
	short := strings.TrimPrefix(served, r.prefix+"_")
	names := []string{own, short, served, r.prefix + "_" + own}
	var scripted []string
	for _, name := range names {
		scripted = append(scripted, strings.ReplaceAll(strings.Map(nameRune, name), "-", "_"))
	}
	return [...][]string{{own}, {served}, names, scripted}
}

// find returns the tools that fit under the most exact spelling by which any does.
// So "search*" does not take in all tools of a server that is named search.
func (r roster) find(fits func(name string) bool) (found []string) {
	for rank := 0; rank < 4 && found == nil; rank++ {
		for _, own := range r.owns {
			if slices.ContainsFunc(r.spellings(own)[rank], fits) {
				found = append(found, own)
			}
		}
	}
	return found
}

// suggest says which tool a word was probably meant for, or lists them.
func (r roster) suggest(word string) string {
	near, least := "", min(len(word)/2, 3)+1
	for _, own := range r.owns {
		for _, name := range []string{own, r.served[own]} {
			if len(name) > len(word)+least {
				continue
			}
			if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); distance < least {
				near, least = own, distance
			}
		}
	}
	if near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Sprintf("it has %.1000s", cmp.Or(strings.Join(r.owns, ", "), "none"))
}

// matching returns the tools that any of the patterns of a key match.
func (r roster) matching(key string, patterns []string, warn func(Warning, string)) map[string]bool {
	matched := map[string]bool{}
	for _, pattern := range patterns {
		found := r.find(func(name string) bool { return matches(pattern, name) })
		if found == nil {
			warn(warningAt(key, false), fmt.Sprintf("%q matches none of the MCP server's tools; %s", pattern, r.suggest(pattern)))
		}
		for _, own := range found {
			matched[own] = true
		}
	}
	return matched
}

// matches lets * and ? match a slash, which is nothing special in a name.
func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00")) // it is checked
	return matched
}

// assign returns the settings by their tools' own names. unguarded says that an
// approval or a guardrail has found no tool.
func (r roster) assign(entries map[string]Settings, warn func(Warning, string)) (settings map[string]Settings, unguarded bool) {
	settings, keys := map[string]Settings{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var why string
		switch found := r.find(func(name string) bool { return name == key }); {
		case found == nil:
			why = fmt.Sprintf("the MCP server has no tool %q; %s", key, r.suggest(key))
		case len(found) > 1:
			why = fmt.Sprintf("%q may be any of the MCP server's tools %q", key, found)
		case keys[found[0]] != "":
			why = fmt.Sprintf("%q is the same tool as %q; keep one table", key, keys[found[0]])
		default:
			settings[found[0]], keys[found[0]] = entries[key], key
			continue
		}
		fault, outcome := warningAt("tools."+key, entries[key].Guards), "these settings do nothing"
		if fault.Unguarded {
			unguarded, outcome = true, "this guards nothing, so all of the server's tools need approval until it is mended"
		}
		warn(fault, outcome+": "+why)
	}
	return settings, unguarded
}

func warningAt(key string, unguarded bool) Warning {
	return Warning{ConfigError: dyntools.ConfigError{Key: key}, Unguarded: unguarded}
}
