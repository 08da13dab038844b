package placeholder

import (
	"fmt"
	"maps"
	"testing"
)

func TestDeclaredBy(t *testing.T) {
	got := DeclaredBy([]byte(`{"type":"object","required":["must","list","filled","either","any"],"properties":{
		"must":{"type":"string"}, "usual":{"type":"integer","default":0}, "maybe":{"type":"boolean"},
		"null":{"type":"string","default":null}, "list":{"type":"array"}, "filled":{"type":"array","minItems":1},
		"either":{"type":["string","null"]}, "any":true}}`))
	want := Declared{
		"must":   {Single: true},
		"usual":  {Single: true, Closed: true},
		"maybe":  {Optional: true, Boolean: true, Closed: true},
		"null":   {Optional: true},
		"list":   {Optional: true},
		"filled": {},
		"either": {Optional: true},
		"any":    {},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatIsFreeText(t *testing.T) {
	const root = `{"properties":{"a":%s},"$defs":{"id":{"type":"integer"},"loop":{"anyOf":[{"$ref":"#/$defs/loop"}]}}}`
	for schema, closed := range map[string]bool{
		`{"type":["number","null"]}`:                       true,
		`{"enum":["a b"]}`:                                 true,
		`{"const":"a"}`:                                    true,
		`{"type":"array","items":{"type":"integer"}}`:      true,
		`{"anyOf":[{"type":"integer"},{"const":"all"}]}`:   true,
		`{"allOf":[{"type":"string"},{"enum":["a"]}]}`:     true,
		`{"$ref":"#/$defs/id"}`:                            true,
		`{"type":"string","pattern":"^\\d{4}-\\d\\d$"}`:    true,
		`{"type":"string","pattern":"^(?i)(ab|[c-z_])+$"}`: true,
		`{}`:                            false,
		`{"type":["integer","string"]}`: false,
		`{"type":"array"}`:              false,
		`{"type":"object"}`:             false,
		`{"oneOf":[{"type":"integer"},{"type":"string"}]}`:  false,
		`{"$ref":"#/$defs/loop"}`:                           false,
		`{"$ref":"#/$defs/none"}`:                           false,
		`{"pattern":"^a$"}`:                                 false,
		`{"type":"string","pattern":"[a-z]+"}`:              false,
		`{"type":"string","pattern":"^[a-z]+"}`:             false,
		`{"type":"string","pattern":"^a|b$"}`:               false,
		`{"type":"string","pattern":"(?m)^a$"}`:             false,
		`{"type":"string","pattern":"^[^;]+$"}`:             false,
		`{"type":"string","pattern":"^[a-z ]+$"}`:           false,
		`{"type":"string","pattern":"^a.$"}`:                false,
		`{"type":"array","prefixItems":[{}],"items":false}`: false,
	} {
		if got := DeclaredBy(fmt.Appendf(nil, root, schema))["a"].Closed; got != closed {
			t.Errorf("%s: Closed is %v", schema, got)
		}
	}
}
