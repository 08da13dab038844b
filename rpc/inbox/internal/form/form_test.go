package form

import (
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const deploy = `{"type":"object","required":["service"],"$defs":{"Env":{"enum":["staging","production"]}},
"properties":{
	"service":{"type":"string"},
	"env":{"$ref":"#/$defs/Env"},
	"id":{"type":"integer"},
	"ratio":{"anyOf":[{"type":"number"},{"type":"null"}]},
	"force":{"type":"boolean"},
	"quiet":{"type":"boolean","default":true},
	"zones":{"type":"array","items":{"oneOf":[{"const":"a","title":"A"},{"const":"b"},{"const":"c"}]}},
	"dos":{"type":"string"},
	"mixed":{"type":"string"},
	"note":{"type":["string","null"]},
	"absent":{"type":"string"},
	"labels":{"type":"object"}}}`

const arguments = `{"id":9007199254740993123,"service":"\u0061pi","env":"staging","ratio":1.50,"zones":["c","a"],` +
	`"dos":"\r\none\r\ntwo","mixed":"a\r\nb\n\u202e","note":null,"labels":{"k": [1e400]},"extra name":"\nx"}`

// untouched returns what a browser sends for a form as it was given.
func untouched(f Form) url.Values {
	sent := url.Values{}
	for _, field := range f.Fields {
		switch field.Control {
		case Checkbox:
			if field.Checked {
				sent.Set(field.Name, "on")
			}
		case Checkboxes:
			for _, option := range field.Options {
				if option.Chosen {
					sent.Add(field.Name, option.Key)
				}
			}
		default:
			sent.Set(field.Name, strings.ReplaceAll(field.Text, "\n", "\r\n"))
		}
	}
	return sent
}

func TestControls(t *testing.T) {
	var got []string
	for _, field := range Edit([]byte(deploy), []byte(arguments)).Fields {
		got = append(got, string(field.Control))
	}
	const want = "line select digits number checkbox checkbox checkboxes paragraph json line line json paragraph"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestEditChangesOnlyWhatWasChanged(t *testing.T) {
	for _, c := range []struct{ changes, old, want string }{
		{"", "", ""},
		{"field.service=web", `"\u0061pi"`, `"web"`},
		{"field.service=", `"\u0061pi"`, `""`},
		{"field.env=production", "staging", "production"},
		{"field.id=18446744073709551617", "9007199254740993123", "18446744073709551617"},
		{"field.ratio=-.250", "1.50", "-0.250"},
		{"field.ratio=007", "1.50", "7"},
		{"field.ratio=", `"ratio":1.50,`, ""},
		{"field.force=on", `"\nx"}`, `"\nx","force":true}`},
		{"field.zones=a&field.zones=b&field.zones=c", `["c","a"]`, `["c","a","b"]`},
		{"field.dos=one%0Athree", `"\r\none\r\ntwo"`, `"one\r\nthree"`},
		{"field.note=now", "null", `"now"`},
		{`field.labels={ "k": 2 }`, `{"k": [1e400]}`, `{"k":2}`},
		{"omit=field.env", `"env":"staging",`, ""},
		{"omit=field.service", "", ""},
	} {
		f := Edit([]byte(deploy), []byte(arguments))
		sent := untouched(f)
		changes, _ := url.ParseQuery(c.changes)
		maps.Copy(sent, changes)
		got, err := f.Read(sent)
		if want := strings.Replace(arguments, c.old, c.want, 1); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v\nwant %s", c.changes, got, err, want)
		}
	}
}

func TestBadInputNamesItsField(t *testing.T) {
	for name, text := range map[string]string{
		"id":      "1,2",
		"env":     "moon",
		"zones":   "d",
		"labels":  `{"a":1},"force":true`,
		"service": "\xff",
	} {
		_, err := Edit([]byte(deploy), []byte(arguments)).Read(url.Values{"field." + name: {text}})
		if err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s = %q: got %v", name, text, err)
		}
	}
}

func TestAsk(t *testing.T) {
	for _, c := range []struct{ schema, sent, want string }{
		{deploy, "field.service=api&field.id=", `{"service":"api","force":false,"quiet":false}`},
		{`{"properties":{"n":{"type":"integer","default":3}}}`, "field.n=3", `{"n":3}`},
		{`{"properties":{"n":{"enum":["1",1]}}}`, "field.n=%231", `{"n":1}`},
		{`{"properties":{"n":{"type":"array","items":{"enum":["a"]}}},"required":["n"]}`, "", `{"n":[]}`},
		{`{"properties":{}}`, "", `{}`},
		{`{"type":"object"}`, `json={"a": 1}`, `{"a":1}`},
		{`{"properties":{"n":{"$ref":"#/properties/n"}}}`, "field.n=[]", `{"n":[]}`},
	} {
		sent, _ := url.ParseQuery(c.sent)
		if got, err := Ask([]byte(c.schema)).Read(sent); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.sent, got, err, c.want)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add(deploy, arguments, "1")
	f.Add(`{"properties":{"a":{"type":"array","items":{"enum":[1,1]}}}}`, `{"a":[1,1]}`, "#0")
	f.Add(`{"properties":{"a":{"type":"boolean"},"b":{"enum":[null,""]}}}`, `{"a":null,"b":""}`, "")
	f.Fuzz(func(t *testing.T, schema, arguments, typed string) {
		before, ok := Members([]byte(arguments))
		if !ok {
			return
		}
		form := Edit([]byte(schema), []byte(arguments))
		sent := untouched(form)
		got, err := form.Read(sent)
		after, _ := Members(got)
		for _, member := range before {
			if err != nil || string(valueOf(after, member.Name)) != string(member.Value) {
				t.Fatalf("an untouched form gave %s, %v", got, err)
			}
		}
		for _, field := range form.Fields {
			sent.Set(field.Name, typed)
		}
		if got, err := form.Read(sent); err == nil && !jsontext.Value(got).IsValid() {
			t.Fatalf("got %s", got)
		}
	})
}
