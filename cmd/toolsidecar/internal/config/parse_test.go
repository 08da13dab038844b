package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
)

const manual = "../../../../docs/configuration.md"

func manualExamples(t testing.TB) []string {
	var examples []string
	for _, page := range []string{"configuration.md", "guardrails.md", "jobs.md", "output.md"} {
		text, err := os.ReadFile(filepath.Join(filepath.Dir(manual), page))
		matches := regexp.MustCompile("(?s)```toml\r?\n(.*?)```").FindAllSubmatch(text, -1)
		if len(matches) == 0 {
			t.Fatalf("%s has no examples (error %v)", page, err)
		}
		for _, match := range matches {
			examples = append(examples, string(match[1]))
		}
	}
	return examples
}

func compileSchema(t *testing.T) *validator.Schema {
	t.Helper()
	text, _ := json.Marshal(Schema())
	document, _ := validator.UnmarshalJSON(bytes.NewReader(text))
	compiler := validator.NewCompiler()
	if err := compiler.AddResource("urn:config", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:config")
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	schema := compileSchema(t)
	sound := map[string]bool{
		"work_limt = 1": false, "work_limit = 0": false, "builtins = ['eco']": false, "limits.line = '1,5MB'": false,
		head + "template = 'x'": false, head + "timeout = 5": false, head + "output = 'xml'": false,
		head + "allowed_callers = ['model']": false, head + "args.a = 'string'": false, "[tools.t]\ntype = 'command'": false,
		head + "guardrails = [{ on = 'input' }]": false, head + "guardrails = [{ on = 'output', deny = 'a', redact = 'b' }]": false,
		head + "allowed_callers = ['direct']\ntimeout = '1.5d'": true,
	}
	for _, example := range manualExamples(t) {
		sound[example] = true
	}
	for text, want := range sound {
		root, err := parseTOML(&source{text: []byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		document, _ := validator.UnmarshalJSON(bytes.NewReader(root.json()))
		_, loaded := Load(write(t, text))
		if validated := schema.Validate(document); (validated == nil) != want || (loaded == nil) != want {
			t.Errorf("%q:\nschema: %v\nloader: %v", text, validated, loaded)
		}
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	text, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	keys := append(keysOf(reflect.TypeFor[settings]()), keysOf(reflect.TypeFor[limits]())...)
	for name, tool := range toolTypes() {
		keys = append(append(keys, name), keysOf(reflect.TypeOf(tool).Elem())...)
	}
	for _, key := range keys {
		if !strings.Contains(string(text), "`"+key+"`") {
			t.Errorf("%s is not in the manual", key)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, example := range manualExamples(f) {
		f.Add(example)
	}
	f.Add("[[a.b]]\nc = [[1, 0o7], {d.e = 1e3}]\n[a.b.f]\ng = 07:32:00\n[a]\n")
	path := filepath.Join(f.TempDir(), "c.toml")
	f.Fuzz(func(t *testing.T, text string) {
		file := &source{name: path, text: []byte(text)}
		if root, err := parseTOML(file); err == nil && !jsontext.Value(root.json()).IsValid() {
			t.Fatalf("not JSON: %s", root.json())
		}
		if _, err := Read(Source{Path: path, Saved: []File{{path, file.text}}}); err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("a fault with no place: %v", err)
			}
		}
	})
}

func FuzzParseJSON(f *testing.F) {
	f.Add(`{"a": [1.50, "\u00e9", null, {}], "b": {"": []}}`)
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parseJSON(&source{text: []byte(text)})
		if err != nil {
			return
		}
		got, want := jsontext.Value(root.json()), jsontext.Value(text)
		if err := errors.Join(got.Format(), want.Format()); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %s, want %s (%v)", got, want, err)
		}
	})
}
