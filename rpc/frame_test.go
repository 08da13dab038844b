package rpc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

func TestParse(t *testing.T) {
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	p := parser{depthLimit: 4}
	for _, c := range []struct {
		line, id, method string
		kind             error
	}{
		{`{"id":-1.50,"method":"a"}`, "-1.50", "a", nil},
		{"\uFEFF" + ` {"method":"\u0061","id":"\u0061"} `, `"\u0061"`, "a", nil},
		{`{"id":null,"method":"a"}`, "null", "a", nil},
		{`{"method":"a","params":` + deep(3) + `,"x":"[[[[["}`, "", "a", nil},
		{`{"id":true,"method":"a"}`, "null", "a", protocol.InvalidRequest},
		{`{"id":1,"method":7}`, "1", "", protocol.InvalidRequest},
		{`{}`, "null", "", protocol.InvalidRequest},
		{`[{"id":1,"method":"a"}]`, "null", "", protocol.InvalidRequest},
		{`{"id":1,"method":"a"`, "null", "", protocol.Parse},
		{`{"id":1,"method":"a"} {}`, "null", "", protocol.Parse},
		{`{"params":` + deep(4) + `,"method":"a","id":1}`, "1", "", protocol.TooLarge},
		{`{"params":` + deep(50_000) + `,"method":"a","id":1}`, "1", "", protocol.TooLarge},
		{`{"result":` + deep(4) + `,"id":1}`, "null", "", protocol.TooLarge},
		{`{"method":"item/completed","params":` + deep(4) + `}`, "", "item/completed", nil},
	} {
		if f, ok := p.parse([]byte(c.line)); !ok || f.id != c.id || f.method != c.method || !errors.Is(f.err, c.kind) {
			t.Errorf("%.60s gives %q %q %v", c.line, f.id, f.method, f.err)
		}
	}
	for _, line := range []string{"", " \t", `{"id":1,"result":null}`, `{"id":{},"error":{}}`} {
		if f, ok := p.parse([]byte(line)); ok {
			t.Errorf("%q gives %+v", line, f)
		}
	}
}

// FuzzParse requires that the connection can be shown any frame, and that its
// id can be sent back.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id":"a\"","method":"status","params":{"a":[1]}}`))
	f.Add([]byte("{\"id\":\"\xff\",\"method\":\"\xff\"}"))
	f.Fuzz(func(t *testing.T, line []byte) {
		s := stream{parser: parser{depthLimit: 8}}
		var ok bool
		if s.current, ok = s.parser.parse(bytes.Clone(line)); !ok {
			return
		}
		var shown struct{ ID, Method string }
		if err := s.show(&shown); err != nil || shown.ID != s.current.id || shown.Method == "" {
			t.Fatalf("%q is shown as %+v: %v", line, shown, err)
		}
		if s.current.id == "" && s.current.err != nil || s.current.id != "" && !json.Valid([]byte(s.current.id)) {
			t.Fatalf("%q has the id %q", line, s.current.id)
		}
	})
}

// FuzzCallParams requires that a call reads the same in one pass as in two.
func FuzzCallParams(f *testing.F) {
	for _, rest := range []string{
		`{"tool":"a","namespace":null,"arguments":{"n":[1]},"caller":{"type":"direct"}},"id":1`,
		`{"tool":7}`, `{"arguments":null}`, `{"arguments":{]}`, `null`, `{"tool":"a"},"params":{}`, `{},"method":"status"`,
	} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		line := []byte(`{"method":"item/tool/call","params":` + rest + "}")
		describe := func(f frame, syntax error) string {
			params, err := f.callParams()
			if syntax != nil || err != nil {
				return fmt.Sprint(syntax, err)
			}
			arguments := cmp.Or(string(params.Arguments), "null")
			params.Arguments = nil
			rest, _ := json.Marshal(params)
			return fmt.Sprint(f.id, f.method, f.err, arguments, string(rest))
		}
		if one, two := describe(new(parser).decode(line)), describe(new(parser).read(line, false)); one != two {
			t.Fatalf("%s\n%s", one, two)
		}
	})
}

func TestLongLineIsNotKept(t *testing.T) {
	line := []byte(`{"id":1,"method":"item/tool/call","params":{"arguments":{"text":"` + strings.Repeat("a", lines.MaxLent) + `"}}}`)
	kept := weak.Make(&line[0])
	p := &parser{depthLimit: 8}
	if f, _ := p.parse(line); f.call == nil {
		t.Fatalf("no call was read: %v", f.err)
	}
	p.release()
	if runtime.GC(); kept.Value() != nil {
		t.Error("the parser still holds the line")
	}
	if f, _ := p.parse([]byte(`{"id":2,"method":"status"}`)); f.method != "status" || f.err != nil {
		t.Errorf("the next line gave %q, %v", f.method, f.err)
	}
}
