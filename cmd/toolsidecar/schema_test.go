package main

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestPublishedSchemasAreCurrent(t *testing.T) {
	for _, name := range []string{"protocol", "config"} {
		path := "../../docs/schema/" + name + ".json"
		got, err := exec.Command("toolsidecar", "schema", name).Output()
		if err == nil && *update {
			err = os.WriteFile(path, got, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if string(got) != readFile(t, path) {
			t.Errorf("%s is stale; run: go test ./cmd/toolsidecar -run Published -update", path)
		}
	}
}

func TestProtocolSchemaHasEveryMethodAndKind(t *testing.T) {
	published := readFile(t, "../../docs/schema/protocol.json")
	source := readFile(t, "../../protocol/method.go") + readFile(t, "../../protocol/error.go")
	words := regexp.MustCompile(`(?:Method\w+ +|Kind )= (".+")`).FindAllStringSubmatch(source, -1)
	if len(words) == 0 {
		t.Fatal("found no methods")
	}
	for _, word := range words {
		if !strings.Contains(published, word[1]) {
			t.Errorf("%s is missing", word[1])
		}
	}
}

func TestRepliesFitTheProtocolSchema(t *testing.T) {
	document, _ := validator.UnmarshalJSON(strings.NewReader(readFile(t, "../../docs/schema/protocol.json")))
	compiler := validator.NewCompiler()
	if err := compiler.AddResource("urn:protocol", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("urn:protocol")
	methods := []string{protocol.MethodInitialize, protocol.MethodToolsList, protocol.MethodThreadDeclare, protocol.MethodInteractionList, protocol.MethodCallList, protocol.MethodStatus, "none"}
	input := callLine(1, "ask_user", `{"question":"?"}`) + strings.Replace(callLine(2, "echo", `{"text":""}`), `"id":2`, `"id":"item/tool/call"`, 1)
	for _, method := range methods {
		input += `{"id":"` + method + `","method":"` + method + `"}` + "\n"
	}
	serve := exec.Command("toolsidecar", "serve")
	serve.Env, serve.Stdin = append(os.Environ(), sandbox(t.TempDir())...), strings.NewReader(input)
	out, err := serve.Output()
	if lines := bytes.Count(out, []byte("\n")); err != nil || lines < len(methods)+2 {
		t.Fatalf("%v: %s", err, out)
	}
	type object = map[string]any
	for line := range bytes.Lines(out) {
		value, _ := validator.UnmarshalJSON(bytes.NewReader(line))
		frame := value.(object)
		if method, ok := frame["method"].(string); ok {
			frame = object{"notificationsOut": object{method: frame}}
		} else if frame["result"] != nil {
			frame = object{"requests": object{frame["id"].(string): frame}}
		}
		if err := schema.Validate(frame); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	if schema.Validate(object{"requests": object{"status": object{"result": object{}}}}) == nil {
		t.Error("the schema takes a status with no counts")
	}
}

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	manual := readFile(t, "../../docs/cli.md")
	for _, cmd := range newRoot().Commands() {
		if cmd.Hidden {
			continue
		}
		words := []string{"`" + cmd.Name()}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { words = append(words, "--"+flag.Name) })
		if missing := slices.DeleteFunc(words, func(word string) bool { return strings.Contains(manual, word) }); len(missing) > 0 {
			t.Errorf("%s: the manual lacks %v", cmd.Name(), missing)
		}
	}
}
