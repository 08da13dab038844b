package command

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func expand(t *testing.T, words []string, arguments string) ([]string, error) {
	t.Helper()
	tmpl, err := newTemplate(Config{
		Command:     append([]string{"echo"}, words...),
		InputSchema: json.RawMessage(`{"properties":{"a":{},"b":{},"flag":{}}}`),
		AllowDash:   []string{"flag"},
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := tmpl.expand(tmpl.locate(), json.RawMessage(arguments))
	if err != nil {
		return nil, err
	}
	return got[1:], nil
}

func TestExpand(t *testing.T) {
	for _, c := range []struct {
		words, arguments string
		want             []string
	}{
		{"{a}", `{"a":"two words; $(id) *"}`, []string{"two words; $(id) *"}},
		{"{a} {b}", `{"a":"{b}","b":""}`, []string{"{b}", ""}},
		{"{c} {} {print} {a}", `{"a":1,"c":2}`, []string{"{c}", "{}", "{print}", "1"}},
		{"{a} {b}", `{"a":9007199254740993,"b":-1.10e400}`, []string{"9007199254740993", "-1.10e400"}},
		{"{a} {b}", `{"a":false,"b":{ "k": [1, 2] }}`, []string{"false", `{"k":[1,2]}`}},
		{"x {a} y", `{"a":["p q",-2,null,["r"]]}`, []string{"x", "p q", "-2", "null", `["r"]`, "y"}},
		{"x {a} y", `{"a":[]}`, []string{"x", "y"}},
		{"--list={a}", `{"a":["p","q"]}`, []string{`--list=["p","q"]`}},
		{"x {a} --b={b} {a}:{flag} y", `{"b":null,"flag":"f"}`, []string{"x", "y"}},
		{"-- {a} {b}", `{"a":"-x","b":["-y"]}`, []string{"--", "-x", "-y"}},
		{"--a={a} ./{a} -{a}", `{"a":"-x"}`, []string{"--a=-x", "./-x", "--x"}},
		{"{flag} {a}{flag}", `{"a":"","flag":"-x"}`, []string{"-x", "-x"}},
	} {
		if got, err := expand(t, strings.Fields(c.words), c.arguments); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s with %s = %q, %v; want %q", c.words, c.arguments, got, err, c.want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	const dash, nul = `: the value would start a word with "-"`, ": a NUL character"
	for _, c := range []struct{ words, arguments, want string }{
		{"{a}", `{"a":"-rf"}`, "a" + dash},
		{"{a}", `{"a":"-"}`, "a" + dash},
		{"{a}.txt --", `{"a":"-o"}`, "a" + dash},
		{"{a}", `{"a":["ok","-x"]}`, "a" + dash},
		{"{a}{b}", `{"a":"","b":"-x"}`, "b" + dash},
		{"{flag}{b}", `{"flag":"","b":"-x"}`, "b" + dash},
		{"{a}-{b}", `{"a":"","b":"rf"}`, "a" + dash},
		{"{flag} {a}", `{"flag":"--","a":"-x"}`, "a" + dash},
		{"-- {a}:{b}", `{"a":"x","b":"y\u0000"}`, "b" + nul},
		{"{flag}", `{"flag":["\u0000"]}`, "flag" + nul},
	} {
		if got, err := expand(t, strings.Fields(c.words), c.arguments); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s with %s = %q, %v; want %q", c.words, c.arguments, got, err, c.want)
		}
	}
}

// FuzzExpand holds that strings make one word, stay as they are, and are refused
// exactly when they bring a NUL or a leading dash.
func FuzzExpand(f *testing.F) {
	f.Add("{a}-{b}", "", "x y")
	f.Add("--x={a}{{b}}", "{b}", "-\x00")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		if strings.Contains(text, "\x00") || strings.Contains(text, "{flag}") || !utf8.ValidString(a) || !utf8.ValidString(b) {
			t.Skip()
		}
		arguments, _ := json.Marshal(map[string]string{"a": a, "b": b})
		got, err := expand(t, []string{text}, string(arguments))
		want := strings.NewReplacer("{a}", a, "{b}", b).Replace(text)
		refused := strings.Contains(want, "\x00") || strings.HasPrefix(want, "-") && !strings.HasPrefix(text, "-")
		if refused != (err != nil) || !refused && !slices.Equal(got, []string{want}) {
			t.Errorf("%q with %s = %q, %v", text, arguments, got, err)
		}
	})
}
