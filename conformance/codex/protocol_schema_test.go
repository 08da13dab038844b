//go:build unix

package codex

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The files of Codex's schema that list the methods, by who sends them.
const (
	clientRequests      = "ClientRequest.json"
	clientNotifications = "ClientNotification.json"
	serverRequests      = "ServerRequest.json"
	serverNotifications = "ServerNotification.json"
)

// protocolSchema is what `codex app-server generate-json-schema` writes, made strict.
// Codex ignores a field that it does not know, and its schema allows one. Here that is
// an error, since a field that Codex has renamed would otherwise go unnoticed.
type protocolSchema struct {
	files fs.FS
	// edit changes the text of each file, to stand for another version of Codex.
	edit     *strings.Replacer
	compiler *jsonschema.Compiler
	parsed   map[string]object
}

// generateSchema has the rig's Codex write its schema.
func (r *rig) generateSchema() fs.FS {
	r.run("codex", "app-server", "generate-json-schema", "--experimental", "--out", r.path("schema"))
	return os.DirFS(r.path("schema"))
}

// newProtocolSchema takes pairs of old and new text to replace in the files.
func newProtocolSchema(files fs.FS, edits ...string) *protocolSchema {
	return &protocolSchema{files, strings.NewReplacer(edits...), jsonschema.NewCompiler(), map[string]object{}}
}

// file returns one of the schema's files, by its name without a folder.
func (s *protocolSchema) file(name string) (object, error) {
	if root, ok := s.parsed[name]; ok {
		return root, nil
	}
	paths := append(must(fs.Glob(s.files, name)), must(fs.Glob(s.files, "v[12]/"+name))...)
	if len(paths) == 0 {
		return nil, fmt.Errorf("the schema has no file %s", name)
	}
	text := s.edit.Replace(string(must(fs.ReadFile(s.files, paths[0]))))
	root := must(jsonschema.UnmarshalJSON(strings.NewReader(text))).(object)
	root["$schema"] = "https://json-schema.org/draft/2019-09/schema" // the first with unevaluatedProperties
	forbidUnknownFields(root, root)
	definitions, _ := root["definitions"].(object)
	for _, definition := range definitions {
		forbidUnknownFieldsBelow(root, definition)
	}
	s.parsed[name] = root
	return root, s.compiler.AddResource("codex:///"+name, root)
}

// forbidUnknownFields changes the schema of a whole value. A definition or an alternative
// may describe only a part of a value, so those are left open.
func forbidUnknownFields(root object, schema any) {
	if namesFields(root, schema) {
		schema.(object)["unevaluatedProperties"] = false
	}
	forbidUnknownFieldsBelow(root, schema)
}

func forbidUnknownFieldsBelow(root object, schema any) {
	keywords, _ := schema.(object)
	fields, _ := keywords["properties"].(object)
	for _, field := range fields {
		forbidUnknownFields(root, field)
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if inner, ok := keywords[keyword]; ok {
			forbidUnknownFields(root, inner)
		}
	}
	for _, alternative := range alternativesOf(keywords) {
		forbidUnknownFieldsBelow(root, alternative)
	}
}

func alternativesOf(keywords object) (all []any) {
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		list, _ := keywords[keyword].([]any)
		all = append(all, list...)
	}
	return all
}

// namesFields tells the schema of a struct from that of free JSON or a map.
func namesFields(root object, schema any) bool {
	keywords, _ := schema.(object)
	if reference, ok := keywords["$ref"].(string); ok {
		return namesFields(root, root["definitions"].(object)[path.Base(reference)])
	}
	return keywords["properties"] != nil ||
		slices.ContainsFunc(alternativesOf(keywords), func(inner any) bool { return namesFields(root, inner) })
}

// validate checks a value against the part of a file that a JSON pointer names.
func (s *protocolSchema) validate(file, pointer string, value json.RawMessage) error {
	if _, err := s.file(file); err != nil {
		return err
	}
	schema, err := s.compiler.Compile("codex:///" + file + "#" + pointer)
	if err != nil {
		return err
	}
	return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(value))))
}

// method returns the pointer to a method's params in a list of methods, and the name of their type.
func (s *protocolSchema) method(list, name string) (pointer, params string, err error) {
	root, err := s.file(list)
	if err != nil {
		return "", "", err
	}
	for i, entry := range root["oneOf"].([]any) {
		fields := entry.(object)["properties"].(object)
		if slices.Contains(fields["method"].(object)["enum"].([]any), any(name)) {
			keywords, _ := fields["params"].(object)
			reference, _ := keywords["$ref"].(string)
			return fmt.Sprintf("/oneOf/%d/properties/params", i), path.Base(reference), nil
		}
	}
	return "", "", fmt.Errorf("%s has no method %s", list, name)
}

// check returns why a frame does not fit the schema, or nil.
func (s *protocolSchema) check(f ownFrame) error {
	if f.Error != nil {
		return s.validate("JSONRPCError.json", "/properties/error", f.Error)
	}
	pointer, params, err := s.method(f.list, f.Method)
	if err != nil {
		return err
	}
	if f.Result != nil {
		return s.validate(strings.TrimSuffix(params, "Params")+"Response.json", "", f.Result)
	}
	if err := s.validate(f.list, pointer, f.Params); err != nil {
		return err
	}
	if f.Method == "thread/inject_items" {
		return s.checkHistoryItems(f.Params)
	}
	return nil
}

// checkHistoryItems checks what the schema of thread/inject_items leaves as free JSON.
// Codex reads those items as it does the history of a thread/resume.
func (s *protocolSchema) checkHistoryItems(params json.RawMessage) error {
	var injected struct{ Items json.RawMessage }
	if err := json.Unmarshal(params, &injected); err != nil {
		return err
	}
	return s.validate(clientRequests, "/definitions/ThreadResumeParams/properties/history", injected.Items)
}
