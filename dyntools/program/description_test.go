package program

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func declare(tools ...protocol.Tool) string {
	_, code, _ := strings.Cut((&runner{}).describe(tools), globals)
	return strings.TrimSuffix(code, "\n```")
}

func TestSignatures(t *testing.T) {
	got := declare(protocol.Tool{
		Name: "find-all", Description: "Find things.\nEnds here? */ evil(): void; /*\u2028```",
		InputSchema: json.RawMessage(`{"type":"object","required":["query"],"properties":{
			"query":{"type":"string","description":"What to find.","minLength":1,"pattern":"^\\w*/$"},
			"limit":{"type":"integer","maximum":50,"default":10},
			"a\"\n*/":{"enum":["x\u2028",9007199254740993,null]}}}`),
		OutputSchema: json.RawMessage(`{"type":"object","required":["root"],"properties":{"root":{"$ref":"#/$defs/a~1node"}},
			"$defs":{"a/node":{"description":"A tree.","properties":{"children":{"items":{"$ref":"#/$defs/a~1node"}}}}}}`),
	}, protocol.Tool{Name: "ping", InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false}`)})
	const want = `/** A tree. */
type FindAllResultANode = {
  children?: Array<FindAllResultANode>;
};
declare const tools: {
  /** Find things. Ends here? *\/ evil(): void; /* ` + "```" + ` */
  "find-all"(args: {
    /** What to find. (minLength 1, pattern ^\w*\/$) */
    query: string;
    /** (integer, maximum 50, default 10) */
    limit?: number;
    "a\"\n*\/"?: "x\u2028" | 9007199254740993n | null;
  }): Promise<{
    root: FindAllResultANode;
  } | Failure>;
  ping(args?: { [key: string]: never }): Promise<unknown /* its JSON, or else its text */ | Failure>;
};`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func typeCases() map[string]string {
	return map[string]string{
		`true`:                       "unknown",
		`{"type":["string","null"]}`: "string | null",
		`{"const":{"a b":[1]}}`:      `{"a b": [1]}`,
		`{"type":"integer","maximum":18446744073709551615}`:                                                                    "/** (integer, maximum 18446744073709551615n) */ number | bigint",
		`{"type":"array","items":{"type":"string","maxLength":2}}`:                                                             "Array</** (maxLength 2) */ string>",
		`{"prefixItems":[{"type":"string"}],"items":false}`:                                                                    "[string]",
		`{"items":[{"type":"null"}]}`:                                                                                          "[null, ...Array<unknown>]",
		`{"type":"object","additionalProperties":{"type":"boolean"}}`:                                                          "{ [key: string]: boolean }",
		`{"anyOf":[{"type":"string"},{"required":["a"]}]}`:                                                                     "unknown",
		`{"type":"string","oneOf":[{"const":"a"},{"const":"b"}]}`:                                                              `string & ("a" | "b")`,
		`{"allOf":[{"type":["string","null"]},{"type":"string"}]}`:                                                             "(string | null) & string",
		`{"anyOf":[{"type":"null"},{"items":{"$ref":"#"}}]}`:                                                                   "null | Array<T>",
		`{"$defs":{"a":{},"A":{}},"prefixItems":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/A"},{"$ref":"#anchor"}],"items":false}`: "[TA, TA2, unknown]",
	}
}

func TestTypes(t *testing.T) {
	for schema, want := range typeCases() {
		types := &typeScript{taken: map[string]bool{}}
		if got := types.rootType("t", parseSchema([]byte(schema)), ""); got != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

// FuzzDescription checks that no text of a schema gets out of its comment or string.
func FuzzDescription(f *testing.F) {
	for schema := range typeCases() {
		f.Add(schema, "*/ @")
	}
	f.Add(`{"properties":{"@\\":{"title":"**/@","default":"*/@","type":"@","enum":[{"@":"\"@"}]}}}`, "*\n/@")
	inert := regexp.MustCompile(`/\*[^\n]*?\*/|"(\\.|[^"\\\n])*"`)
	code := regexp.MustCompile(`^[\w\n {}\[\]()<>|&:;,.?=+-]*$`)
	f.Fuzz(func(t *testing.T, schema, description string) {
		text := declare(protocol.Tool{Name: "1", Description: description, InputSchema: []byte(schema), OutputSchema: []byte(schema)})
		rest := inert.ReplaceAllString(text, "")
		if !code.MatchString(rest) || strings.Count(rest, "{") != strings.Count(rest, "}") {
			t.Errorf("got\n%s", text)
		}
	})
}
