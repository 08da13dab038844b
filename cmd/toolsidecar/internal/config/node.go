package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth bounds the nesting of a file.
const maxDepth = 256

// node is a value of a TOML or JSON file, with its position. It keeps the order of
// keys and the digits of numbers, both of which a Go map would lose.
type node struct {
	file   *source
	offset int
	parent *node
	depth  int
	key    string // in a list, its index

	kind     jsontext.Kind // as in JSON: '{' for a table, '[' for a list
	literal  []byte        // the value as JSON, unless it is a table or a list
	children []*node
	byKey    map[string]*node
}

// add appends a child to n. The child is a table until its kind is set.
func (n *node) add(key string, offset int) *node {
	if n.kind == '[' {
		key = strconv.Itoa(len(n.children))
	}
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	child := &node{file: n.file, offset: offset, parent: n, depth: n.depth + 1, key: key, kind: '{'}
	n.children = append(n.children, child)
	n.byKey[key] = child
	return child
}

func (n *node) set(literal []byte) {
	n.kind = jsontext.Value(literal).Kind()
	n.literal = literal
}

func (n *node) checkDepth() error {
	if n.depth > maxDepth {
		cause := fmt.Sprintf("nested more than %d levels deep", maxDepth)
		return &Error{File: n.file.name, Line: n.file.line(n.offset), Cause: cause}
	}
	return nil
}

// member returns the child with that key, or nil. n may be nil.
func (n *node) member(key string) *node {
	if n == nil {
		return nil
	}
	return n.byKey[key]
}

// all returns the children in the file's order. n may be nil.
func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// take removes the child with that key and returns it, or nil.
func (n *node) take(key string) *node {
	child := n.member(key)
	if child != nil {
		delete(n.byKey, key)
		n.children = slices.DeleteFunc(n.children, func(other *node) bool { return other == child })
	}
	return child
}

// nearest follows a path for as far as it exists.
func (n *node) nearest(path ...string) *node {
	for _, key := range path {
		if n.member(key) == nil {
			break
		}
		n = n.member(key)
	}
	return n
}

// find is nearest for a dotted path, whose keys may have dots of their own.
func (n *node) find(path string) *node {
	found := n
	for _, child := range n.children {
		if child.key == path {
			return child
		}
		if strings.HasPrefix(path, child.key+".") && (found == n || len(child.key) > len(found.key)) {
			found = child
		}
	}
	if found == n {
		return n
	}
	return found.find(path[len(found.key)+1:])
}

// text returns the value of a string, and "" for any other node or for nil.
func (n *node) text() (text string) {
	if n != nil && n.kind == '"' {
		_ = json.Unmarshal(n.literal, &text) // It is valid, since quote or a parser made it.
	}
	return text
}

func (n *node) json() json.RawMessage { return n.appendJSON(nil) }

func (n *node) appendJSON(out []byte) []byte {
	if n.literal != nil {
		return append(out, n.literal...)
	}
	out = append(out, byte(n.kind))
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(append(out, quote(child.key)...), ':')
		}
		out = child.appendJSON(out)
	}
	if n.kind == '[' {
		return append(out, ']')
	}
	return append(out, '}')
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // Both parsers have already refused invalid UTF-8.
	return quoted
}

// path returns the node's full dotted key, as TOML writes it.
func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	above := n.parent.path()
	key := n.key
	if bare, _ := regexp.MatchString(`^[\w$-]+$`, key); !bare {
		key = strconv.Quote(key)
	}
	switch {
	case n.parent.kind == '[':
		return above + "[" + key + "]"
	case above == "":
		return key
	}
	return above + "." + key
}

// place returns the node's file and line.
func (n *node) place() string { return fmt.Sprintf("%s:%d", n.file.name, n.file.line(n.offset)) }

// dir returns the folder to which a path in the node is relative.
func (n *node) dir() string { return filepath.Dir(n.file.path) }

// resolve makes a path that the node gives absolute.
func (n *node) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(n.dir(), path)
}

// faultf returns an [*Error] with the node's file, line and key.
func (n *node) faultf(format string, args ...any) error {
	return &Error{File: n.file.name, Line: n.file.line(n.offset), Key: n.path(), Cause: fmt.Sprintf(format, args...)}
}
