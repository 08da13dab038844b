package placeholder

import (
	"strings"
	"testing"
)

func TestFill(t *testing.T) {
	declared := Declared{"a": {}, "b": {}, "n": {}, "o": {}, "absent": {}, "null": {}}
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
		got := Arguments{"a": []byte(`"{bc}"`), "bc": []byte(`1`)}.Fill(Declared{"a": {}, "bc": {}}.Split(text))
		if want := strings.NewReplacer("{a}", "{bc}", "{bc}", "1").Replace(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	})
}
