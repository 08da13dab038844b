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

// toolNames finds the tools that a config refers to. People copy a name from the server's
// manual, from our list, or from a script, so each of those counts.
type toolNames struct {
	prefix    string
	originals []string          // the server's own names, sorted
	served    map[string]string // by the server's own name
}

// aliases returns the names of a tool in four groups, the most exact first.
func (n toolNames) aliases(own string) [4][]string {
	served := n.served[own]
	short := strings.TrimPrefix(served, n.prefix+"_")
	names := []string{own, short, served, n.prefix + "_" + own}
	var scripted []string
	for _, name := range names {
		scripted = append(scripted, strings.ReplaceAll(strings.Map(nameRune, name), "-", "_"))
	}
	return [...][]string{{own}, {served}, names, scripted}
}

// find returns the tools with a name that fits. It stops at the first group of aliases
// that gives any, so "search*" does not match all tools of a server named search.
func (n toolNames) find(fits func(name string) bool) (found []string) {
	for rank := 0; rank < 4 && found == nil; rank++ {
		for _, own := range n.originals {
			if slices.ContainsFunc(n.aliases(own)[rank], fits) {
				found = append(found, own)
			}
		}
	}
	return found
}

// suggest says which tool a word was probably meant for, or lists them.
func (n toolNames) suggest(word string) string {
	nearest := ""
	least := min(len(word)/2, 3) + 1
	for _, own := range n.originals {
		for _, name := range []string{own, n.served[own]} {
			if len(name) > len(word)+least {
				continue
			}
			distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
			if distance < least {
				nearest = own
				least = distance
			}
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fmt.Sprintf("it has %.1000s", cmp.Or(strings.Join(n.originals, ", "), "none"))
}

// with adds the names that are the keys of a map.
func (n toolNames) with(more map[string][]string) toolNames {
	all := slices.AppendSeq(slices.Clone(n.originals), maps.Keys(more))
	slices.Sort(all)
	n.originals = slices.DeleteFunc(slices.Compact(all), func(own string) bool { return own == "" })
	return n
}

// wanted returns the test of whether a config's include and exclude leave a tool in.
func (n toolNames) wanted(include, exclude []string, warn func(Warning, string)) func(own string) bool {
	included := n.matching("include", include, warn)
	excluded := n.matching("exclude", exclude, warn)
	return func(own string) bool { return (len(include) == 0 || included[own]) && !excluded[own] }
}

// matching returns the tools that any of the patterns match. It warns, under the config's
// key, of a pattern that matches none.
func (n toolNames) matching(key string, patterns []string, warn func(Warning, string)) map[string]bool {
	matched := map[string]bool{}
	for _, pattern := range patterns {
		found := n.find(func(name string) bool { return matches(pattern, name) })
		if found == nil {
			text := fmt.Sprintf("%q matches none of the MCP server's tools; %s", pattern, n.suggest(pattern))
			warn(warningAt(key, false), text)
		}
		for _, own := range found {
			matched[own] = true
		}
	}
	return matched
}

// matches is [path.Match], but lets * and ? match a slash, which is nothing special in a name.
func matches(pattern, name string) bool {
	hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	matched, _ := path.Match(hideSlashes(pattern), hideSlashes(name)) // Config.Check has refused bad patterns.
	return matched
}

// assign returns the entries by their tools' own names. unguarded says that an entry with
// an approval or a guardrail has found no tool.
func (n toolNames) assign(
	entries map[string]Settings, warn func(Warning, string),
) (settings map[string]Settings, unguarded bool) {
	settings = map[string]Settings{}
	keys := map[string]string{} // the key of each tool's entry
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		found := n.find(func(name string) bool { return name == key })
		var why string
		switch {
		case found == nil:
			why = fmt.Sprintf("the MCP server has no tool %q; %s", key, n.suggest(key))
		case len(found) > 1:
			why = fmt.Sprintf("%q may be any of the MCP server's tools %q", key, found)
		case keys[found[0]] != "":
			why = fmt.Sprintf("%q is the same tool as %q; keep one table", key, keys[found[0]])
		default:
			settings[found[0]] = entries[key]
			keys[found[0]] = key
			continue
		}
		outcome := "these settings do nothing"
		if entries[key].Guards {
			unguarded = true
			outcome = "this guards nothing, so all of the server's tools need approval until it is mended"
		}
		warn(warningAt("tools."+key, entries[key].Guards), outcome+": "+why)
	}
	return settings, unguarded
}

func warningAt(key string, unguarded bool) Warning {
	return Warning{ConfigError: dyntools.ConfigError{Key: key}, Unguarded: unguarded}
}
