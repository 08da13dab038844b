package placeholder

import (
	"maps"
	"strings"
	"testing"
)

func TestDeclaredBy(t *testing.T) {
	got := DeclaredBy([]byte(`{"type":"object","required":["must","list","either","any"],"properties":{
		"must":{"type":"string"}, "usual":{"type":"integer","default":0}, "maybe":{"type":"string"},
		"null":{"type":"string","default":null}, "list":{"type":"array"}, "either":{"type":["string","null"]}, "any":true}}`))
	want := Declared{"must": true, "usual": true, "maybe": false, "null": false, "list": false, "either": false, "any": false}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFill(t *testing.T) {
	declared := Declared{"a": true, "b": true, "n": true, "o": true, "absent": false, "null": false}
	arguments, err := Parse([]byte(`{"a":"{b}", "b":"\u00e9<\n", "n":9007199254740993, "o":{"z": [1.50, "<"], "a":true}, "null":null, "other":"x"}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"":                   "",
		"{a}{b}":             "{b}é<\n",
		"{n} {o}":            `9007199254740993 {"z":[1.50,"<"],"a":true}`,
		"[{absent}{null}]":   "[]",
		"{other} {} { a } {": "{other} {} { a } {",
		`{{n}} {"k":{n}}`:    `{9007199254740993} {"k":9007199254740993}`,
		"}{x}a}":             "}{x}a}",
	} {
		if got := arguments.Fill(declared.Split(text)); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("x{a}{{bc}}{d}{a")
	f.Fuzz(func(t *testing.T, text string) {
		got := Arguments{"a": []byte(`"{bc}"`), "bc": []byte(`1`)}.Fill(Declared{"a": true, "bc": true}.Split(text))
		if want := strings.NewReplacer("{a}", "{bc}", "{bc}", "1").Replace(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	})
}
