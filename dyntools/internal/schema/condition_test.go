package schema

import (
	"strings"
	"testing"
)

const conditionInput = `{"type":"object","$defs":{"env":{"enum":["test","prod"]}},"properties":{
	"env":{"$ref":"#/$defs/env"}, "maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]},
	"n":{"type":"number","default":7}, "N":{"type":"number"}, "any":{}, "mixed":{"type":["integer","string"]},
	"tags":{"type":"array","items":{"$ref":"#/$defs/env"}}, "list":{"type":"array"},
	"opts":{"type":"object","properties":{"force":{"type":"boolean"},"depth":{"default":1}}}}}`

func conditionSchema(t testing.TB) *Schema {
	s, err := Compile([]byte(conditionInput))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConditionFits(t *testing.T) {
	s := conditionSchema(t)
	for _, c := range []struct {
		name, condition, arguments string
		allows, denies             bool
	}{
		{"env", `"prod"`, `{"env":"prod"}`, true, true},
		{"env", `["test","prod"]`, `{"env":"test"}`, true, true},
		{"env", `"prod"`, `{"env":"test"}`, false, false},
		{"env", `{"not":{"const":"prod"}}`, `{}`, false, false},
		{"env", `"prod"`, `{"ENV":"prod"}`, false, true},
		{"env", `"test"`, `{"env":"test","Env":"prod"}`, false, true},
		{"n", `1`, `{"n":1.0,"N":2}`, true, true},
		{"n", `7`, `{}`, true, true},
		{"n", `9007199254740993`, `{"n":9007199254740992}`, false, false},
		{"maybe", `{"minimum":5}`, `{"maybe":null}`, false, false},
		{"maybe", `{"minimum":5}`, `{"maybe":5}`, true, true},
		{"mixed", `{"maximum":5}`, `{"mixed":"99"}`, false, true},
		{"mixed", `{"anyOf":[{"maximum":5},{"const":"x"}]}`, `{"mixed":"99"}`, false, true},
		{"any", `{"not":{"pattern":"^/tmp/"}}`, `{"any":["/etc"]}`, false, true},
		{"any", `{"pattern":"^/tmp/"}`, `{"any":"/tmp/../etc/passwd"}`, false, true},
		{"any", `{"pattern":"^/etc/"}`, `{"any":"/tmp/../etc/passwd"}`, false, true},
		{"any", `{"pattern":"^/etc/"}`, `{"any":"//./etc/passwd"}`, false, true},
		{"any", `{"pattern":"^/tmp/"}`, `{"any":"/tmp/a/../b"}`, true, true},
		{"any", `{"pattern":"^/tmp/"}`, `{"any":"/tmp/"}`, true, true},
		{"any", `{"pattern":"^src/"}`, `{"any":"src/../.git/config"}`, false, true},
		{"any", `{"pattern":"^https://a/"}`, `{"any":"https://a/./b"}`, true, true},
		{"list", `{"items":{"pattern":"^/tmp/"}}`, `{"list":["/tmp/a","/tmp/.."]}`, false, true},
		{"any", `"/a/../b"`, `{"any":"/a/../b"}`, true, true},
		{"any", `"/etc"`, `{"any":["/etc"]}`, false, true},
		{"list", `{"items":{"pattern":"^a"}}`, `{"list":[["b"]]}`, false, true},
		{"tags", `{"contains":{"const":"prod"}}`, `{"tags":["test","prod"]}`, true, true},
		{"tags", `[["test"]]`, `{"tags":["test"]}`, true, true},
		{"tags", `["test","prod"]`, `{"tags":["test","prod"]}`, true, true},
		{"tags", `["test","prod"]`, `{"tags":["prod"]}`, false, true},
		{"tags", `["prod"]`, `{"tags":["test"]}`, false, false},
		{"maybe", `{}`, `{"maybe":5}`, true, true},
		{"maybe", `{}`, `{"maybe":null}`, false, false},
		{"opts", `[{"force":true}]`, `{"opts":{"force":true}}`, true, true},
		{"opts", `{"properties":{"force":{"const":false}}}`, `{"opts":{}}`, false, true},
		{"opts", `{"properties":{"force":{"const":true}},"required":["force"]}`, `{"opts":{"Force":true}}`, false, true},
	} {
		condition, err := s.Condition(c.name, []byte(c.condition))
		if err != nil {
			t.Errorf("%v: %v", c, err)
			continue
		}
		arguments := s.WithDefaults([]byte(c.arguments))
		if condition.Fits(arguments) != c.allows || condition.MayFit(arguments) != c.denies {
			t.Errorf("%v: Fits is %t, and MayFit %t", c, condition.Fits(arguments), condition.MayFit(arguments))
		}
	}
}

func TestConditionThatWouldNotTestIsRefused(t *testing.T) {
	s := conditionSchema(t)
	for _, c := range [][3]string{
		{"evn", `"prod"`, `no argument "evn"`},
		{"envv", `"prod"`, `did you mean "env"?`},
		{"env", `"prd"`, `refuses "prd"`},
		{"env", `{"not":{"enum":["prd"]}}`, `not: enum: the argument's schema refuses "prd"`},
		{"env", `[]`, `at least one value`},
		{"opts", `{"title":"x"}`, `tests nothing`},
		{"env", `{"minimum":1}`, `minimum tests only the type number, and the argument's is string`},
		{"env", `{"type":"integer"}`, `can never fit`},
		{"env", `{"format":"emial"}`, `not a format`},
		{"env", `{"pattern":"("}`, `pattern`},
		{"env", `{"not":"prod"}`, `{ const = "prod" }`},
		{"env", `{"$ref":"#"}`, `not a JSON Schema keyword that`},
		{"env", `{"then":{"const":"prod"}}`, `without if`},
		{"maybe", `null`, `null`},
		{"maybe", `"5"`, `refuses "5"`},
		{"maybe", `{"minimun":1}`, `did you mean "minimum"?`},
		{"maybe", `{"minimum":"1"}`, `minimum: got string`},
		{"maybe", `{"pattern":"1"}`, `only the type string`},
		{"tags", `"prod"`, `write { contains`},
		{"tags", `["prd"]`, `refuses ["prd"]`},
		{"tags", `{"contains":{"const":"prd"}}`, `refuses "prd"`},
		{"opts", `{"force":true}`, `properties.force.const`},
		{"opts", `{"properties":{"froce":{"const":true}}}`, `did you mean "force"?`},
	} {
		if _, err := s.Condition(c[0], []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestChoicesIncludeAnEnumThatOnlySometimesApplies(t *testing.T) {
	s, err := Compile([]byte(`{"type":"object","properties":{"env":{"type":"string"},"note":{"type":"string"}},
		"if":{"required":["env"]},"then":{"properties":{"env":{"enum":["test","prod"]}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(s.Choices(), " "); got != "env" {
		t.Errorf("got %q", got)
	}
}

// What an allow rule fits, a deny rule with the same condition fits too.
func FuzzCondition(f *testing.F) {
	f.Add(`{"not":{"anyOf":[{"minimum":1},{"items":{"pattern":"a"}}]}}`, `[2]`)
	f.Add(`{"if":{"minimum":1},"then":{"oneOf":[{"const":2}]},"properties":{"a":false}}`, `{"A":1}`)
	s := conditionSchema(f)
	f.Fuzz(func(t *testing.T, written, value string) {
		condition, err := s.Condition("any", []byte(written))
		arguments := Decode([]byte(`{"any":` + value + `}`))
		if err == nil && condition.Fits(arguments) && !condition.MayFit(arguments) {
			t.Errorf("only an allow fits")
		}
	})
}
