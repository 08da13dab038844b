package config

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const backslashHint = `in double quotes \ starts an escape, ` +
	`so put a path or a pattern in single quotes, as in 'C:\Users'`

func parseTOML(file *source) (*node, error) {
	if err := checkKeys(file); err != nil {
		return nil, err
	}
	if err := checkTOML(file); err != nil {
		return nil, err
	}
	var parser unstable.Parser
	parser.Reset(file.text)
	root := &node{file: file, kind: '{'}
	for table := root; parser.NextExpression(); {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = table.assign(expression)
		} else {
			table, err = root.open(expression)
		}
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// checkKeys refuses a dotted key that has too many parts. It runs before the decoder,
// which limits only the nesting of brackets and would make a table for every part.
// All other errors are left for the decoder.
func checkKeys(file *source) error {
	var parser unstable.Parser
	parser.Reset(file.text)
	for parser.NextExpression() {
		if key := excessKey(parser.Expression()); key != nil {
			return (&node{file: file, offset: int(key.Raw.Offset), depth: maxDepth + 1}).checkDepth()
		}
	}
	return nil
}

// excessKey returns the first part past maxDepth of any key within n, or nil.
func excessKey(n *unstable.Node) *unstable.Node {
	parts := 0
	for children := n.Children(); children.Next(); {
		child := children.Node()
		if child.Kind == unstable.Key {
			parts++
			if parts > maxDepth {
				return child
			}
		} else if key := excessKey(child); key != nil {
			return key
		}
	}
	return nil
}

// checkTOML has the decoder apply all of TOML's rules. The parser alone lets a
// key be set twice.
func checkTOML(file *source) error {
	var document any
	err := toml.Unmarshal(file.text, &document)
	if err == nil {
		return nil
	}
	fault := &Error{File: file.name, Cause: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := placed.Position()
		fault.Line = line
		if r := file.runeAt(line, column); r >= utf8.RuneSelf && r != utf8.RuneError {
			// Such as a pasted no-break space. The decoder names only its first byte.
			fault.Cause = strings.Replace(fault.Cause, fmt.Sprintf("%#U", string(r)[0]), fmt.Sprintf("%#U", r), 1)
		}
		if regexp.MustCompile(`(?i)escape|hex|unicode`).MatchString(fault.Cause) {
			fault.Cause += "; " + backslashHint
		}
	}
	return fault
}

// reach returns the node that an expression's dotted key names, and creates any
// table that is missing on the way.
func (n *node) reach(expression *unstable.Node) (*node, error) {
	for keys := expression.Key(); keys.Next(); {
		if n.kind == '[' {
			n = n.children[len(n.children)-1] // A dotted key continues in the latest [[table]].
		}
		key := string(keys.Node().Data)
		if n.member(key) == nil {
			n.add(key, int(keys.Node().Raw.Offset))
		}
		n = n.member(key)
		if err := n.checkDepth(); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// open returns the table that a [header] or a [[header]] begins.
func (n *node) open(header *unstable.Node) (*node, error) {
	table, err := n.reach(header)
	if err != nil {
		return nil, err
	}
	offset := int(header.Child().Raw.Offset)
	if header.Kind == unstable.ArrayTable {
		table.kind = '['
		return table.add("", offset), nil
	}
	table.offset = offset
	return table, nil
}

func (n *node) assign(pair *unstable.Node) error {
	target, err := n.reach(pair)
	if err != nil {
		return err
	}
	return target.fillTOML(pair.Value())
}

func (n *node) fillTOML(value *unstable.Node) error {
	err := n.checkDepth()
	switch value.Kind {
	case unstable.InlineTable:
		for pairs := value.Children(); err == nil && pairs.Next(); {
			err = n.assign(pairs.Node())
		}
	case unstable.Array:
		n.kind = '['
		for items := value.Children(); err == nil && items.Next(); {
			// A list within a list has no offset of its own.
			err = n.add("", max(n.offset, int(items.Node().Raw.Offset))).fillTOML(items.Node())
		}
	default:
		n.set(literal(value))
		if !jsontext.Value(n.literal).IsValid() {
			return n.faultf("%s is not a number that JSON can hold", value.Data)
		}
	}
	return err
}

// literal converts a TOML value to JSON. A date or a time becomes a string.
func literal(value *unstable.Node) []byte {
	text := string(value.Data)
	switch value.Kind {
	case unstable.Bool:
		return []byte(text)
	case unstable.Integer:
		number, _ := new(big.Int).SetString(text, 0)
		return number.Append(nil, 10)
	case unstable.Float:
		return []byte(strings.TrimPrefix(strings.ReplaceAll(text, "_", ""), "+"))
	case unstable.DateTime, unstable.LocalDateTime:
		return quote(strings.Replace(text, " ", "T", 1))
	default:
		return quote(text)
	}
}
