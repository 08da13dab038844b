package mcptools

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

const (
	maxSchemaBytes = 1 << 20
	maxSchemaDepth = 64
	// maxSchemaWork bounds the bytes that mending reads, since a part of a schema
	// is read once for each level above it and each kind of reference to it.
	maxSchemaWork = 32 << 20
)

// purpose is what a schema describes.
type purpose int

const (
	forArguments purpose = iota
	forResults
	forAnswers // a form keeps its formats, so that a person hears of a typo at once
)

// mender rewrites a server's schema as one of draft 2020-12 that Codex and the
// validator take. The server checks its input anyway, so what cannot be kept is
// dropped or moved into a description: the result is never stricter.
type mender struct {
	purpose  purpose
	document json.RawMessage
	// legacy says that the draft is one in which a $ref hides its siblings.
	legacy  bool
	defs    object
	hoisted map[string]string // names in defs, by the reference that led there
	// loosened counts the changes that may let more through. Under a keyword such
	// as not, they would let less through.
	loosened int
	work     int
	err      error
}

func mendSchema(raw json.RawMessage, p purpose) (json.RawMessage, error) {
	if len(raw) > maxSchemaBytes {
		return nil, fmt.Errorf("it has more than %d bytes", maxSchemaBytes)
	}
	document := jsontext.Value(raw).Clone()
	if kind := document.Kind(); raw == nil || kind == 'n' || kind == 't' {
		document = jsontext.Value("{}")
	} else if kind != '{' || document.Format(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	m := &mender{purpose: p, document: json.RawMessage(document), hoisted: map[string]string{}}
	m.legacy = strings.Contains(textOf(objectOf(m.document).get("$schema")), "draft-0")
	flat, err := m.flattenRoot()
	if err != nil {
		return nil, err
	}
	root := objectOf(m.mend(flat.json(), 0))
	if len(m.hoisted) > 0 {
		root.set("$defs", m.defs.json())
	}
	return root.json(), m.err
}

// spend reports whether the work may go on.
func (m *mender) spend(raw json.RawMessage, depth int) bool {
	if m.work += len(raw) + 16; depth > maxSchemaDepth {
		m.err = fmt.Errorf("it is nested more than %d levels deep", maxSchemaDepth)
	} else if m.work > maxSchemaWork {
		m.err = errors.New("it is too intricate")
	}
	return m.err == nil
}

// read returns a schema's keywords, without those that its draft ignores.
func (m *mender) read(raw json.RawMessage) *object {
	node := objectOf(raw)
	if m.legacy && node.has("$ref") {
		for keyword := range node.all {
			if !slices.Contains([]string{"$ref", "title", "description", "default", "nullable"}, keyword) {
				node.remove(keyword)
			}
		}
	}
	return node
}

func (m *mender) mend(raw json.RawMessage, depth int) json.RawMessage {
	switch kind := kindOf(raw); {
	case kind == 'f':
		return raw
	case kind != '{' || !m.spend(raw, depth):
		m.loosened++
		return json.RawMessage("{}")
	}
	node := m.read(raw)
	modernize(node)
	nullable := kindOf(node.get("nullable")) == 't'
	for keyword, value := range node.all {
		if mended := m.keyword(node, keyword, value, depth+1); mended != nil {
			node.set(keyword, mended)
		} else if node.remove(keyword); constrains(keyword) {
			m.loosened++
		}
	}
	if slices.Contains(typesOf(node), "array") && !node.has("items") { // the model's API demands it
		node.set("items", json.RawMessage("{}"))
	}
	if nullable {
		node = admitNull(node)
		m.loosened++
	}
	m.mendNotes(node)
	return node.json()
}

// constrains reports whether dropping a keyword may let more through.
func constrains(keyword string) bool {
	return !strings.HasPrefix(keyword, "x-") &&
		!slices.Contains([]string{"$schema", "$id", "$comment", "$defs", "definitions", "examples", "deprecated", "readOnly", "writeOnly"}, keyword)
}

// modernize respells the forms of drafts 4 to 7.
func modernize(node *object) {
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if kindOf(node.get(exclusive)) == 't' {
			node.set(exclusive, node.get(bound))
			node.remove(bound)
		}
	}
	if kindOf(node.get("items")) == '[' {
		node.set("prefixItems", node.get("items"))
		node.set("items", node.get("additionalItems"))
	}
}

// keyword returns a keyword's mended value, or nil to drop it.
func (m *mender) keyword(node *object, keyword string, value json.RawMessage, depth int) json.RawMessage {
	switch keyword {
	case "$ref":
		return m.hoist(textOf(value))
	case "properties", "patternProperties":
		return m.members(node, keyword, value, depth)
	case "items", "additionalProperties", "propertyNames":
		if kindOf(value) == 't' {
			return value
		}
		return m.mend(value, depth)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return m.branches(node, keyword, value, depth)
	case "not":
		before := m.loosened
		if mended := m.mend(value, depth); m.loosened == before {
			return mended
		}
		return nil
	}
	return plainKeyword(keyword, value)
}

// plainKeyword keeps a known keyword with no schema in it, if its value is sound.
func plainKeyword(keyword string, value json.RawMessage) json.RawMessage {
	kind, sound := kindOf(value), false
	switch keyword {
	case "type":
		return mendType(value)
	case "required":
		if kind == '[' {
			return encode(textsOf(value))
		}
	case "title", "description", "format", "pattern":
		sound = kind == '"'
	case "const", "default":
		sound = true
	case "enum", "enumNames":
		sound = len(itemsOf(value)) > 0
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		sound = kind == '0'
	case "multipleOf": // servers test a fraction with some tolerance
		n, err := strconv.ParseUint(string(value), 10, 63)
		sound = err == nil && n > 0
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		_, err := strconv.ParseUint(string(value), 10, 31)
		sound = err == nil
	case "uniqueItems":
		sound = kind == 't' || kind == 'f'
	}
	if !sound {
		return nil
	}
	return value
}

func mendType(value json.RawMessage) json.RawMessage {
	types := typesIn(value)
	unknown := func(name string) bool {
		return !slices.Contains([]string{"object", "array", "string", "integer", "number", "boolean", "null"}, name)
	}
	switch {
	case len(types) == 0 || slices.ContainsFunc(types, unknown):
		return nil
	case len(types) == 1:
		return encode(types[0])
	}
	return encode(types)
}

func typesOf(node *object) []string { return typesIn(node.get("type")) }

func typesIn(value json.RawMessage) []string {
	if kindOf(value) == '"' {
		return []string{textOf(value)}
	}
	return textsOf(value)
}

func (m *mender) members(node *object, keyword string, value json.RawMessage, depth int) json.RawMessage {
	members := objectOf(value)
	for name, member := range members.all {
		if keyword == "patternProperties" && !portable(name) {
			node.remove("additionalProperties") // it would take in what the pattern matched
			return nil
		}
		members.set(name, m.mend(member, depth))
	}
	return members.json()
}

func (m *mender) branches(node *object, keyword string, value json.RawMessage, depth int) json.RawMessage {
	before, branches := m.loosened, itemsOf(value)
	for i, branch := range branches {
		branches[i] = m.mend(branch, depth)
	}
	switch {
	case len(branches) == 0:
		return nil
	case keyword == "oneOf" && m.loosened != before: // a value may now fit two
		if !node.everHad("anyOf") {
			node.set("anyOf", encode(branches))
		}
		return nil
	}
	return encode(branches)
}

// admitNull spells OpenAPI's nullable, which servers made from an API still use.
func admitNull(node *object) *object {
	if types := typesOf(node); len(types) > 0 && !slices.ContainsFunc([]string{"enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not"}, node.has) {
		node.set("type", mendType(encode(append(types, "null"))))
		return node
	}
	outer := &object{}
	for _, keyword := range []string{"title", "description", "default"} {
		outer.set(keyword, node.get(keyword))
		node.remove(keyword)
	}
	outer.set("anyOf", encode([]json.RawMessage{node.json(), json.RawMessage(`{"type":"null"}`)}))
	return outer
}

// mendNotes moves into the description what the validator would hold against a
// call that the server takes.
func (m *mender) mendNotes(node *object) {
	demote := func(keyword, value string) {
		node.remove(keyword)
		note(node, keyword+": "+value)
		m.loosened++
	}
	if pattern := textOf(node.get("pattern")); node.has("pattern") && !portable(pattern) {
		demote("pattern", pattern)
	}
	if node.has("format") && m.purpose != forAnswers {
		demote("format", textOf(node.get("format")))
	}
	if value := node.get("default"); kindOf(value) == 'n' {
		node.remove("default") // it says no more than that the value may be left out
	} else if value != nil && !defaultFits(node) {
		demote("default", string(value))
	}
}

func note(node *object, text string) {
	node.set("description", encode(strings.TrimSpace(textOf(node.get("description"))+" ("+text+")")))
}

// portable reports whether Go reads a pattern as servers do. In Python \w, \s and
// \b know more than ASCII, and Go lacks look-arounds.
func portable(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && !slices.ContainsFunc([]string{`\w`, `\s`, `\b`, `\B`}, func(class string) bool { return strings.Contains(pattern, class) })
}

// defaultFits is false too for a schema with a $ref, which cannot be tried alone.
func defaultFits(node *object) bool {
	_, err := schema.Compile(fmt.Appendf(nil, `{"type":"object","properties":{"value":%s}}`, node.json()))
	return err == nil
}

// hoist copies what a reference points at into $defs, and returns the reference to
// the copy. So none depends on a part that is moved or dropped.
func (m *mender) hoist(reference string) json.RawMessage {
	m.loosened++ // what it points at may not be mended yet
	name, known := m.hoisted[reference]
	if !known {
		target := m.resolve(reference)
		if target == nil {
			return nil
		}
		name = strings.Map(nameRune, reference[strings.LastIndexAny(reference, "/#")+1:])
		for base, i := name, 1; name == "" || m.defs.has(name); i++ {
			name = base + "_" + strconv.Itoa(len(m.hoisted)+i)
		}
		m.hoisted[reference] = name
		m.defs.set(name, json.RawMessage("{}"))
		m.defs.set(name, m.mend(target, 0))
	}
	return encode("#/$defs/" + name)
}

// resolve returns nil unless a reference is a JSON pointer into the document.
func (m *mender) resolve(reference string) json.RawMessage {
	fragment, local := strings.CutPrefix(reference, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	target := m.document
	for token := range jsontext.Pointer(pointer).Tokens() {
		if !m.spend(target, 0) {
			return nil
		}
		if kindOf(target) != '[' {
			target = objectOf(target).get(token)
		} else if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(itemsOf(target)) {
			target = itemsOf(target)[i]
		} else {
			return nil
		}
	}
	return target
}
