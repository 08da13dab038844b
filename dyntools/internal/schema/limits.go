package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Limits lists, a line for each field, the keywords that Codex strips from a
// schema before the model sees it.
func (s *Schema) Limits() []string { return appendLimits(nil, "", s.root) }

func appendLimits(lines []string, path string, value any) []string {
	node, ok := value.(map[string]any)
	if !ok {
		return lines
	}
	if limits := limitsOf(node); limits != "" {
		lines = append(lines, strings.TrimPrefix(path+": "+limits, ": "))
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		children, _ := node[keyword].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(children)) {
			lines = appendLimits(lines, strings.TrimPrefix(path+"."+name, "."), children[name])
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := node[keyword].([]any)
		for _, branch := range branches {
			lines = appendLimits(lines, path, branch)
		}
	}
	positions, _ := node["prefixItems"].([]any)
	for i, item := range positions {
		lines = appendLimits(lines, path+"["+strconv.Itoa(i)+"]", item)
	}
	lines = appendLimits(lines, path+"[]", node["items"])
	return appendLimits(lines, path+".*", node["additionalProperties"])
}

func limitsOf(node map[string]any) string {
	var limits []string
	for _, keyword := range []string{
		"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "pattern", "format",
		"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "default",
	} {
		value, ok := node[keyword]
		if !ok {
			continue
		}
		text := string(encode(value))
		if pattern, ok := value.(string); ok && keyword == "pattern" {
			text = pattern // quoting would double its backslashes
		}
		limits = append(limits, keyword+" "+text)
	}
	return strings.Join(limits, ", ")
}
