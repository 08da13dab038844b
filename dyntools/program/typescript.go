package program

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// typeScript writes schemas as types. What a type cannot say is in a comment, or
// is left out; the runtime checks the schema itself.
type typeScript struct {
	aliases []string // a declaration for each target of a $ref
	taken   map[string]bool

	// Of the schema that is being written:
	root   *node
	prefix string
	names  map[*node]string
}

const anything = "unknown"

func (ts *typeScript) signature(tool protocol.Tool) string {
	const indent = "  "
	input := parseSchema(tool.InputSchema)
	output := parseSchema(tool.OutputSchema)
	optional := ""
	if len(input.get("required").all()) == 0 && input.get("$ref") == nil {
		optional = "?"
	}
	arguments := ts.rootType(tool.Name+"_args", input, indent)
	result := anything + " /* its JSON, or else its text */"
	if output != nil {
		result = ts.rootType(tool.Name+"_result", output, indent)
	}
	return fmt.Sprintf("%s%s%s(args%s: %s): Promise<%s | Failure>;\n",
		commentLine(indent, tool.Description), indent, key(tool.Name), optional, arguments, result)
}

func (ts *typeScript) rootType(prefix string, root *node, indent string) string {
	ts.root = root
	ts.prefix = prefix
	ts.names = map[*node]string{}
	return ts.annotated(root, indent)
}

// annotated returns a type with its notes in an inline comment. It is for places where the
// comment cannot have a line of its own.
func (ts *typeScript) annotated(n *node, indent string) string {
	return strings.TrimPrefix(comment(notes(n))+" ", " ") + ts.typeOf(n, indent)
}

// typeOf returns a type that needs parentheses nowhere but before [].
func (ts *typeScript) typeOf(n *node, indent string) string {
	if n.is('f') {
		return "never"
	}
	parts := [][]string{ts.own(n, indent)} // an intersection of unions
	if ref := n.get("$ref"); ref != nil {
		parts = append(parts, []string{ts.alias(ts.root.resolve(ref.string()))})
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		parts = append(parts, ts.each(n.get(keyword), indent))
	}
	for _, part := range ts.each(n.get("allOf"), indent) {
		parts = append(parts, []string{part})
	}
	parts = slices.DeleteFunc(parts, func(union []string) bool {
		return len(union) == 0 || slices.Contains(union, anything)
	})
	var types []string
	for _, union := range parts {
		text := strings.Join(union, " | ")
		if len(parts) > 1 && strings.Contains(text, "|") {
			text = "(" + text + ")"
		}
		types = append(types, text)
	}
	return cmp.Or(strings.Join(types, " & "), anything)
}

func (ts *typeScript) each(list *node, indent string) (types []string) {
	for _, n := range list.all() {
		types = append(types, ts.annotated(n, indent))
	}
	return types
}

// own returns the alternatives that const, enum or type allow.
func (ts *typeScript) own(n *node, indent string) (union []string) {
	if constant := n.get("const"); constant != nil {
		return []string{constant.literal()}
	}
	for _, choice := range n.get("enum").all() {
		union = append(union, choice.literal())
	}
	if len(union) > 0 {
		return union
	}
	for _, name := range typeNames(n) {
		switch name {
		case "object":
			name = ts.object(n, indent)
		case "array":
			name = ts.array(n, indent)
		case "integer":
			name = "number"
			if n.get("minimum").large() || n.get("maximum").large() {
				name = "number | bigint"
			}
		case "string", "number", "boolean", "null":
		default:
			name = anything
		}
		union = append(union, name)
	}
	return union
}

func typeNames(n *node) (names []string) {
	for _, name := range append([]*node{n.get("type")}, n.get("type").all()...) {
		if name.is('"') && !slices.Contains(names, name.text) {
			names = append(names, name.text)
		}
	}
	switch {
	case len(names) == 0 && n.get("properties") != nil:
		return []string{"object"}
	case len(names) == 0 && cmp.Or(n.get("items"), n.get("prefixItems")) != nil:
		return []string{"array"}
	}
	return names
}

func (ts *typeScript) object(n *node, indent string) string {
	required := map[string]bool{}
	for _, name := range n.get("required").all() {
		required[name.string()] = true
	}
	var lines strings.Builder
	inner := indent + "  "
	for _, property := range n.get("properties").all() {
		mark := "?"
		if required[property.name] {
			mark = ""
		}
		lines.WriteString(commentLine(inner, notes(property)))
		fmt.Fprintf(&lines, "%s%s%s: %s;\n", inner, key(property.name), mark, ts.typeOf(property, inner))
	}
	rest := n.get("additionalProperties")
	patterned := n.get("patternProperties") != nil
	switch {
	case lines.Len() == 0 && !patterned:
		return "{ [key: string]: " + ts.annotated(rest, indent) + " }"
	case patterned || rest.is('{') || rest.is('t'): // an index signature must also fit the properties
		fmt.Fprintf(&lines, "%s[key: string]: %s;\n", inner, anything)
	}
	return "{\n" + lines.String() + indent + "}"
}

func (ts *typeScript) array(n *node, indent string) string {
	first := n.get("prefixItems")
	rest := n.get("items")
	if rest.is('[') { // as drafts before 2020 have it
		first = rest
		rest = n.get("additionalItems")
	}
	others := "Array<" + ts.annotated(rest, indent) + ">"
	if first == nil {
		return others
	}
	items := ts.each(first, indent)
	if !rest.is('f') {
		items = append(items, "..."+others)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// alias declares a $ref's target once, so that it may refer to itself.
func (ts *typeScript) alias(target *node) string {
	if target == nil {
		return anything
	}
	if name, ok := ts.names[target]; ok {
		return name
	}
	base := typeName(ts.prefix + "_" + target.name)
	name := base
	for n := 2; ts.taken[name]; n++ {
		name = fmt.Sprint(base, n)
	}
	ts.names[target] = name
	ts.taken[name] = true
	declaration := fmt.Sprintf("%stype %s = %s;\n", commentLine("", notes(target)), name, ts.typeOf(target, ""))
	ts.aliases = append(ts.aliases, declaration)
	return name
}

// notes returns a schema's description and limits.
func notes(n *node) string {
	var limits []string
	if slices.Contains(typeNames(n), "integer") {
		limits = append(limits, "integer")
	}
	for _, member := range n.all() {
		switch member.name {
		case "pattern", "format": // quoting would double a pattern's backslashes
			limits = append(limits, member.name+" "+member.string())
		case "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
			"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "default", "deprecated":
			limits = append(limits, member.name+" "+member.literal())
		}
	}
	text := cmp.Or(n.get("description").string(), n.get("title").string())
	if len(limits) > 0 {
		text += " (" + strings.Join(limits, ", ") + ")"
	}
	return text
}

// comment returns text as a doc comment of one line. Any "*/" in it is escaped.
func comment(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if len(words) == 0 {
		return ""
	}
	return "/** " + strings.ReplaceAll(strings.Join(words, " "), "*/", `*\/`) + " */"
}

func commentLine(indent, text string) string {
	text = comment(text)
	if text == "" {
		return ""
	}
	return indent + text + "\n"
}

func notInName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// typeName turns a_b into AB.
func typeName(text string) (name string) {
	for _, word := range strings.FieldsFunc(text, notInName) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	if unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}

// key returns a name as an object's key, quoted if it must be. Without quotes, "new" would
// declare a constructor.
func key(name string) string {
	hasSymbols := strings.ContainsFunc(strings.ReplaceAll(name, "_", ""), notInName)
	if name == "" || name == "new" || unicode.IsDigit(rune(name[0])) || hasSymbols {
		return quote(name)
	}
	return name
}

func quote(text string) string {
	quoted, _ := jsonv2.Marshal(text, jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true)) // cannot fail
	return strings.ReplaceAll(string(quoted), "*/", `*\/`)
}
