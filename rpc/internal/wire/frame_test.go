package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
	"weak"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// members is a line as the JSON library reads it.
type members struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
}

// FuzzNext holds the reader to the JSON library's reading of the same line.
func FuzzNext(f *testing.F) {
	for _, seed := range []string{
		`{"id":"a\"","method":"status","params":{"a":[1]}}`, "{\"id\":\"\xff\",\"method\":\"\xff\"}", `{"result":1,"id":2,"method":"a"}`,
		`{"error":{},"id":{}}`, `{"id":1,}`, `{"id":1} 2`, `{7:1}`, `[{}]`, `{"params":[[[[[[[[[]]]]]]]]],"id":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		line, _, _ := bytes.Cut(input, []byte("\n"))
		got, err := NewReader(bytes.NewReader(line), 200).Next(8)
		if got.ID != "" && !jsontext.Value(got.ID).IsValid(protocol.Lenient()) || !utf8.ValidString(got.ID+got.Method) {
			t.Fatalf("%q gave %+v", line, got)
		}
		if err != nil || errors.Is(got.Fault, protocol.TooLarge) {
			return
		}
		line = bytes.TrimSpace(charset.Decode(line))
		if len(line) == 0 && got.Fault == nil {
			return
		}
		if jsontext.Value(line).IsValid(protocol.Lenient()) == errors.Is(got.Fault, protocol.Parse) {
			t.Fatalf("%q has the fault %v", line, got.Fault)
		}
		want, err := Decode[members](line)
		if err != nil || got.Fault != nil || got.Response {
			return
		}
		if got.Method == "" || got.Method != want.Method || got.ID != string(want.ID) || !bytes.Equal(got.Params, want.Params) {
			t.Fatalf("%q gave %+v", line, got)
		}
	})
}

func FuzzSkim(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"a"}`, "{\"result\":1,\"id\":\"x\"}\r\n\n[", `{"params":{"id":2},"m\u0065thod":"\u0061","id":-1}`,
		`{"method":"a","params":"` + strings.Repeat("x", 300) + `","id":4}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		const limit = 200
		frames := NewReader(bytes.NewReader(input), limit)
		always := func(string) bool { return true }
		for line := range bytes.Lines(input) {
			got, err := frames.Skim(always)
			if err != nil || got.Cut != (len(Trim(line)) > limit) || got.ID != "" && !json.Valid([]byte(got.ID)) {
				t.Fatalf("%q gave %+v, %v", line, got, err)
			}
			if !got.Cut && string(got.Line) != strings.TrimSuffix(string(line), "\n")+"\n" {
				t.Fatalf("%q became %q", line, got.Line)
			}
			whole, err := Decode[members](line)
			if kind := whole.ID.Kind(); err == nil && jsontext.Value(line).IsValid() && whole.Result == nil && whole.Error == nil && (kind == '"' || kind == '0') {
				if got.Method != whole.Method || got.ID != string(whole.ID) {
					t.Fatalf("%q gave %+v", line, got)
				}
			}
		}
		if _, err := frames.Skim(always); err == nil {
			t.Fatal("a frame came from nowhere")
		}
	})
}

func TestLongLineIsNotKept(t *testing.T) {
	long := `{"id":1,"method":"item/tool/call","params":{"arguments":{"text":"` + strings.Repeat("a", MaxReused) + `"}}}`
	r := NewReader(strings.NewReader(long+"\n"+`{"id":2,"method":"status"}`), NoLimit)
	f, _ := r.Next(8)
	if f.Params == nil {
		t.Fatalf("no call was read: %v", f.Fault)
	}
	kept := weak.Make(&f.Params[0])
	if runtime.GC(); kept.Value() != nil {
		t.Error("the reader still holds the line")
	}
	if f, _ := r.Next(8); f.Method != "status" || f.Fault != nil {
		t.Errorf("the next line gave %q, %v", f.Method, f.Fault)
	}
}
