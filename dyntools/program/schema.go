package program

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value of a schema, with its members in their order. A nil node stands for a
// missing member. The methods that read members accept it, so lookups can be chained.
type node struct {
	kind     jsontext.Kind
	name     string // as a member
	text     string // of a string, or a number, boolean or null as written
	children []*node
	members  map[string]*node
}

// parseSchema returns nil unless raw is JSON.
func parseSchema(raw []byte) *node {
	n, err := readNode(jsontext.NewDecoder(bytes.NewReader(raw)))
	if err != nil {
		return nil
	}
	return n
}

func readNode(decoder *jsontext.Decoder) (*node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind(), text: token.String()}
	if n.kind != '{' && n.kind != '[' {
		return n, nil
	}
	n.text = ""
	n.members = map[string]*node{}
	for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
		name := strconv.Itoa(len(n.children))
		if n.kind == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			name = token.String()
		}
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		child.name = name
		n.members[name] = child
		n.children = append(n.children, child)
	}
	_, err = decoder.ReadToken()
	return n, err
}

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.members[name]
}

func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) string() string {
	if !n.is('"') {
		return ""
	}
	return n.text
}

// resolve follows a $ref that is a JSON pointer into n.
func (n *node) resolve(ref string) *node {
	fragment, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	for name := range jsontext.Pointer(pointer).Tokens() {
		n = n.get(name)
	}
	return n
}

// literal writes n as JavaScript, in which a large integer is a BigInt.
func (n *node) literal() string {
	var parts []string
	for _, child := range n.children {
		if part := child.literal(); n.kind == '{' {
			parts = append(parts, key(child.name)+": "+part)
		} else {
			parts = append(parts, part)
		}
	}
	switch {
	case n.kind == '{':
		return "{" + strings.Join(parts, ", ") + "}"
	case n.kind == '[':
		return "[" + strings.Join(parts, ", ") + "]"
	case n.kind == '"':
		return quote(n.text)
	case n.large() && !strings.ContainsAny(n.text, ".eE"):
		return n.text + "n"
	}
	return n.text
}

// large reports whether n is a number that a JavaScript Number may not hold exactly.
func (n *node) large() bool {
	if !n.is('0') {
		return false
	}
	number, _ := strconv.ParseFloat(strings.TrimPrefix(n.text, "-"), 64)
	return number >= 1<<53
}
