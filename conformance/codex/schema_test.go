//go:build unix

package codex

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// hardSchema is a tool whose schema Codex would not show as it is.
type hardSchema struct {
	name, schema string
	// call is valid, so it must also fit the schema that the model is shown.
	call string
	// told is what the model must read in both modes, and typed what it must in code mode.
	told, typed []string
}

// repeated joins n copies of a format that takes the copy's number.
func repeated(n int, format string) string {
	var parts []string
	for i := range n {
		parts = append(parts, fmt.Sprintf(format, i))
	}
	return strings.Join(parts, ",")
}

func properties(members string) string { return `{"type":"object","properties":{` + members + `}}` }

func hardSchemas() []hardSchema {
	const number = `{"type":"number"}`
	filler := strings.Repeat("Some words. ", 50)
	return []hardSchema{{
		name: "tuples",
		schema: properties(`"point":{"type":"array","prefixItems":[{"type":"number","description":"Latitude."},` + number + `],"items":false},
			"entry":{"type":"array","prefixItems":[{"type":"string"},{"type":"boolean"}]}`),
		call:  `{"point":[1,2.5],"entry":["a",true]}`,
		told:  []string{"Latitude.", "items false", `prefixItems [{"type":"string"},{"type":"boolean"}]`},
		typed: []string{"point?: Array<number>", "entry?: Array<string | boolean>"},
	}, {
		name: "older",
		schema: `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","dependencies":{"p":["q"]},
			"properties":{"p":{"type":"array","items":[` + number + `],"minItems":1.0},"q":{"$ref":"#/properties/p/items/0"}}}`,
		call:  `{"p":[1],"q":2}`,
		told:  []string{`dependencies {"p":["q"]}`, "minItems 1.0"},
		typed: []string{"p?: Array<number>", "q?: number"},
	}, {
		name: "untyped",
		schema: properties(`"list":{"type":"array","items":true},"bare":{"type":"array"},"any":true,"never":false,
			"free":{"description":"Any value."},"level":{"enum":[1,2]},"flag":{"const":true},
			"huge":{"type":"integer","maximum":100000000000000000000}`),
		call:  `{"list":[1],"bare":[{}],"any":1,"free":[],"level":2,"flag":true}`,
		told:  []string{"free: Any value.", "never: not allowed", "maximum 100000000000000000000"},
		typed: []string{"list?: Array<unknown>", "bare?: Array<unknown>", "any?: unknown"},
	}, {
		name: "rules",
		schema: `{"type":"object","description":"The whole.","dependentRequired":{"tags":["env"]},
			"if":{"required":["env"]},"then":{"required":["who"]},"properties":{
			"tags":{"type":"array","items":{"type":"string","description":"One tag."},"contains":{"const":"main"},"minItems":1},
			"env":{"type":"object","patternProperties":{"^X":` + number + `},"additionalProperties":false,"propertyNames":{"maxLength":3}},
			"who":{"type":"object","properties":{"id":` + number + `,"name":{"type":"string","not":{"const":"root"}}},
				"oneOf":[{"required":["id"]},{"required":["name"]}]},
			"mode":{"oneOf":[{"const":"a","description":"Append."},{"const":"w","title":"Write"}]}}}`,
		call: `{"tags":["main"],"env":{"X1":1},"who":{"id":1}}`,
		told: []string{
			"The whole.", `dependentRequired {"tags":["env"]}`, `if {"required":["env"]}, then {"required":["who"]}`,
			"One tag.", `minItems 1, contains {"const":"main"}`, `patternProperties {"^X":`, `propertyNames {"maxLength":3}`,
			`who.name: not {"const":"root"}`, `who: oneOf [{"required":["id"]},`, "Append.", `"w" is Write`,
		},
		typed: []string{"id?: number"},
	}, {
		name: "tree",
		schema: `{"type":"object","properties":{"top":{"$ref":"#/$defs/node"}},"$defs":{"node":{"type":"object","description":"A node.",
			"properties":{"size":{"type":"number","minimum":1},"below":{"type":"array","items":{"$ref":"#/$defs/node"}}}}}}`,
		call: `{"top":{"below":[{"size":1}]}}`,
		told: []string{"top: A node.", "top.size: minimum 1", "top.below[]: like top"},
	}, {
		name:   "anchored",
		schema: `{"type":"object","properties":{"a":{"$ref":"#n"}},"$defs":{"x":{"$anchor":"n","type":"number","description":"Anchored."}}}`,
		call:   `{"a":1}`,
		told:   []string{"Anchored."},
	}, {
		name:   "wordy",
		schema: properties(repeated(10, `"f%d":{"type":"number","description":"`+filler+`End %[1]d."}`)),
		call:   `{"f0":1}`,
		told:   strings.Split(repeated(10, "End %d."), ","),
		typed:  []string{"f9?: number"},
	}, {
		name:   "wide",
		schema: properties(repeated(60, `"f%d":`+properties(`"b":`+properties(`"c":`+properties(`"deep%[1]d":{"enum":["v%[1]d"]}`))))),
		call:   `{"f0":{"b":{"c":{"deep0":"v0"}}}}`,
		told:   []string{`"deep59":{"enum":["v59"]}`},
	}, {
		name: "referring",
		schema: `{"type":"object","properties":{` + repeated(40, `"f%d":{"$ref":"#/$defs/d%[1]d"}`) + `},
			"$defs":{` + repeated(40, `"d%d":{"enum":["v%[1]d"]}`) + `}}`,
		call: `{"f9":"v9"}`,
		told: strings.Split(repeated(40, `"v%d"`), ","),
	}, {
		name: "nested", // Code mode gives up on it, though it is under 5,000 bytes.
		schema: strings.Repeat(`{"type":"object","properties":{"a":`, 9) +
			`{"type":"number","description":"` + strings.Repeat(filler, 7) + `The end."}` + strings.Repeat("}}", 9),
		call: `{"a":{}}`,
		told: []string{"The end."},
	}, {
		name:   "deep",
		schema: strings.Repeat(`{"type":"object","properties":{"a":`, 70) + `{"description":"The bottom."}` + strings.Repeat("}}", 70),
		call:   `{"a":{}}`,
		told:   []string{"The bottom."},
	}}
}

// shownTool returns all that a model reads of a tool. In plain mode it also returns the schema.
func (q *request) shownTool(m mode, name string) (text string, schema json.RawMessage) {
	q.t.Helper()
	if m == code {
		_, text, _ = strings.Cut(q.direct()["exec"].Description, "### `"+name+"`")
		text, _, _ = strings.Cut(text, "\n### ")
		return text, nil
	}
	type function struct {
		Name, Description string
		Parameters        json.RawMessage
	}
	for _, tool := range decode[struct{ Tools []function }](q.t, []byte(q.body)).Tools {
		if tool.Name == name {
			return tool.Description + "\n" + string(tool.Parameters), tool.Parameters
		}
	}
	q.t.Fatalf("the model is not shown %s", name)
	return "", nil
}

func validate(schema []byte, value string) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("shown:schema", must(jsonschema.UnmarshalJSON(bytes.NewReader(schema)))); err != nil {
		return err
	}
	return must(compiler.Compile("shown:schema")).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(value))))
}

func TestWhatTheModelIsShownLeadsToAValidCall(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		var config strings.Builder
		for _, h := range hardSchemas() {
			r.write(h.name+".json", h.schema)
			const tool = "[tools.%s]\ntype = 'prompt'\ndescription = 'A tool.'\ntemplate = 'It ran.'\ninput_schema = '%[1]s.json'\n"
			fmt.Fprintf(&config, tool, h.name)
		}
		r.write("tools.toml", "declared_tools_limit = '1MB'\n"+config.String())
		c := r.proxy()
		_, q := c.turn(c.newThread())
		for _, h := range hardSchemas() {
			text, schema := q.shownTool(r.mode, h.name)
			contains(t, "the tool "+h.name, text, h.told...)
			if r.mode == code {
				contains(t, "the type of "+h.name, text, h.typed...)
			} else if err := validate(schema, h.call); err != nil {
				t.Errorf("the model is shown %s, which rules out a valid call: %v", schema, err)
			}
			q = r.model.then(q, r.mode.call(h.name, h.name, h.call))
			contains(t, "the result of "+h.name, q.output(h.name), "It ran.")
		}
		c.finish(q)
	})
}
