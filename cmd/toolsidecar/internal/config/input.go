package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// inputKeys are the keys of the types whose arguments the user declares. These fields
// only make the keys known. Their values are read from the nodes, which keep the order
// of the arguments and their lines.
type inputKeys struct {
	Args        map[string]argument `json:"args,omitempty"`
	InputSchema schemaValue         `json:"input_schema,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (inputKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Args":        "The arguments, each a JSON Schema. Others are refused.",
		"InputSchema": "In place of args, the JSON Schema of all arguments: a table, or a JSON file's path.",
	}[field]
}

type (
	argument    struct{ jsontext.Value }
	schemaValue struct{ jsontext.Value }
)

// input is a tool's arguments.
type input struct {
	schema json.RawMessage
	names  []string
	// dashed are the arguments with allow_dash = true.
	dashed []*node
	// flags are the "flag" keys of the arguments that have one.
	flags []*node
}

func (c *Config) readInput(t *tool) (input, error) {
	args := t.table.member("args")
	whole := t.table.member("input_schema")
	switch {
	case whole == nil:
		return c.readArgs(t, args)
	case args != nil:
		return input{}, whole.faultf("it stands in for args; give only one of the two")
	}
	schema, err := c.readSchema(whole)
	if err != nil {
		return input{}, err
	}
	var in input
	for _, property := range schema.member("properties").all() {
		if err := in.declare(property); err != nil {
			return input{}, err
		}
	}
	in.schema = schema.json()
	t.arguments = in.names
	t.parts = append(t.parts, part{at: whole, input: in.schema})
	return in, c.checkSchema(whole, schema)
}

func (c *Config) readArgs(t *tool, args *node) (input, error) {
	var in input
	required := &node{kind: '['}
	for _, arg := range args.all() {
		needed, err := in.readArg(arg)
		if err != nil {
			return input{}, err
		}
		if needed {
			required.add("", 0).set(quote(arg.key))
		}
		t.parts = append(t.parts, part{at: arg, input: objectSchema([]*node{arg}, nil)})
	}
	in.schema = objectSchema(args.all(), required)
	t.arguments = in.names
	return in, nil
}

// readArg reads an entry of args. It removes toolsidecar's own keys from the node, so
// that plain JSON Schema is left.
func (in *input) readArg(arg *node) (required bool, err error) {
	if arg.kind != '{' {
		return false, arg.faultf(`must be a table such as { type = "string" }, not %s`, arg.describe())
	}
	if flag := arg.member("required"); flag != nil && flag.kind != '[' {
		return false, flag.faultf("an argument is required unless it has a default or optional = true")
	}
	optional, err := takeBool(arg, "optional")
	if err != nil {
		return false, err
	}
	if err := in.declare(arg); err != nil {
		return false, err
	}
	if unknown := unknownKeywords(arg); len(unknown) > 0 {
		return false, unknownKeyword(unknown[0])
	}
	return !optional && arg.member("default") == nil, nil
}

// declare notes an argument, and takes allow_dash and flag out of its schema.
func (in *input) declare(arg *node) error {
	in.names = append(in.names, arg.key)
	flag := arg.take("flag")
	if flag != nil {
		in.flags = append(in.flags, flag)
	}
	allowed, err := takeBool(arg, "allow_dash")
	if allowed {
		in.dashed = append(in.dashed, arg)
	}
	return err
}

// checkPlaceholders looks for a {name} that was probably meant as a placeholder but
// names no argument, and so would be passed on literally. That is one whose name is
// close to an argument's, or one that makes up a whole text.
func (in *input) checkPlaceholders(at *node, texts ...string) error {
	braced := regexp.MustCompile(`\$?\{( *[\w-]+ *)\}`)
	for _, text := range texts {
		for _, match := range braced.FindAllStringSubmatch(text, -1) {
			switch near, ok := closest(match[1], in.names); {
			case match[0][0] == '$' || slices.Contains(in.names, match[1]):
			case ok:
				return at.faultf("%s is not an argument, and stays as it is; did you mean {%s}?", match[0], near)
			case match[0] == text && !strings.Contains(text, " "):
				return at.faultf("%s is not an argument, and stays as it is; declare it as args.%s", text, match[1])
			}
		}
	}
	return nil
}

func takeBool(table *node, key string) (set bool, err error) {
	flag := table.take(key)
	if flag != nil {
		err = flag.decode(&set)
	}
	return set, err
}

func objectSchema(properties []*node, required *node) json.RawMessage {
	schema := fmt.Appendf(nil, `{"type":"object","properties":%s`, (&node{kind: '{', children: properties}).json())
	if len(required.all()) > 0 {
		schema = fmt.Appendf(schema, `,"required":%s`, required.json())
	}
	return append(schema, `,"additionalProperties":false}`...)
}

// readSchema returns the table at a key, or the JSON file that it names.
func (c *Config) readSchema(at *node) (*node, error) {
	if at.kind == '{' {
		return at, nil
	}
	var path string
	if at.decode(&path) != nil || path == "" {
		return nil, at.faultf("must be a table or a JSON file's path, not %s", at.describe())
	}
	if jsontext.Value(path).Kind() == '{' {
		return nil, at.faultf("a string here is a file's path; write the schema as a TOML table, or put it in a file")
	}
	file, err := c.files.read(at.resolve(path))
	if err != nil {
		return nil, at.faultf("cannot read %s: %v", at.resolve(path), err)
	}
	schema, err := parseJSON(file)
	if err != nil {
		return nil, at.faultf("%v", err)
	}
	return schema, nil
}

// checkSchema refuses unknown keywords in a schema that is written in the config. If
// the schema is in a file of its own, which other programs may share, it only warns.
func (c *Config) checkSchema(at, schema *node) error {
	for _, keyword := range unknownKeywords(schema) {
		if at == schema {
			return unknownKeyword(keyword)
		}
		c.warnIf(func() error { return unknownKeyword(keyword) })
	}
	return nil
}
