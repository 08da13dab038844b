package rpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// reading is what became of a line.
type reading struct {
	frame      wire.Frame
	handled    bool
	id, method string
	params     string
	fault      error
}

func (r *reading) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	r.handled = true
	r.id = request.ID.Str
	r.method = request.Method
	r.params = string(*request.Params)
}

// readOne passes a line through a stream and a connection.
func readOne(line []byte, maxDepth int) *reading {
	line, _, _ = bytes.Cut(line, []byte("\n"))
	frames := wire.NewReader(bytes.NewReader(line), wire.NoLimit)
	got := &reading{}
	ended := make(chan struct{})
	s := &stream{closed: make(chan struct{})}
	s.read = func() (wire.Frame, bool) {
		f, err := frames.Next(maxDepth)
		if err != nil {
			close(ended)
			return f, false
		}
		got.frame = f
		return f, true
	}
	s.refuse = func(id jsonrpc2.ID, fault error) {
		*got = reading{handled: true, id: id.Str, method: got.frame.Method, fault: fault}
	}
	conn := jsonrpc2.NewConn(context.Background(), s, got, jsonrpc2.OnRecv(s.onRecv))
	select {
	case <-ended:
	case <-conn.DisconnectNotify():
		got.fault = jsonrpc2.ErrClosed
	}
	_ = conn.Close()
	return got
}

func TestParse(t *testing.T) {
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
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
		{`{"params":` + deep(4) + `,"method":"a","id":1}`, "1", "a", protocol.TooLarge},
		{`{"params":` + deep(50_000) + `,"method":"a","id":1}`, "1", "a", protocol.TooLarge},
		{`{"result":` + deep(4) + `,"id":1}`, "null", "", protocol.TooLarge},
		{`{"method":"item/completed","params":` + deep(4) + `}`, "", "item/completed", nil},
	} {
		got := readOne([]byte(c.line), 4)
		if !got.handled || got.id != c.id || got.method != c.method || !errors.Is(got.fault, c.kind) {
			t.Errorf("%.60s gives %+v", c.line, got)
		}
	}
	for _, line := range []string{"", " \t", `{"id":1,"result":null}`, `{"id":{},"error":{}}`} {
		if got := readOne([]byte(line), 4); got.handled {
			t.Errorf("%q gives %+v", line, got)
		}
	}
}

// FuzzParse requires that no line hangs the connection up, that the handler gets a
// request as it was sent, and that its id can be sent back.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id":"a\"","method":"status","params":{"b":1.0, "a":[1],"a":"<"}}`))
	f.Add([]byte("{\"id\":\"\xff\",\"method\":\"\xff\"}"))
	f.Fuzz(func(t *testing.T, line []byte) {
		got := readOne(line, 8)
		if errors.Is(got.fault, jsonrpc2.ErrClosed) {
			t.Fatalf("%q closed the connection", line)
		}
		sent := got.frame
		if got.handled && got.fault == nil && (got.id != sent.ID || got.method != sent.Method || got.method == "" || got.params != string(sent.Params)) {
			t.Fatalf("%q is handled as %+v", line, got)
		}
		if got.id == "" && got.fault != nil || got.id != "" && !json.Valid([]byte(got.id)) {
			t.Fatalf("%q has the id %q", line, got.id)
		}
	})
}

// FuzzCallParams requires that a call reads the same whether its arguments are borrowed or copied.
func FuzzCallParams(f *testing.F) {
	for _, params := range []string{
		`{"tool":"a","namespace":null,"arguments":{"n":[1]},"caller":{"type":"direct"}}`,
		`{"tool":7}`, `{"arguments":null}`, `{"arguments":{]}`, `null`, `{"arguments":1,"arguments":2}`,
	} {
		f.Add([]byte(params))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		describe := func(params protocol.CallParams, err error) string {
			if err != nil {
				return err.Error()
			}
			arguments := cmp.Or(string(params.Arguments), "null")
			params.Arguments = nil
			rest, _ := json.Marshal(params)
			return arguments + string(rest)
		}
		request := &jsonrpc2.Request{Params: (*json.RawMessage)(&raw)}
		var copied protocol.CallParams
		err := decodeParams(request, &copied)
		if one, two := describe(decodeCall(request)), describe(copied, err); one != two {
			t.Fatalf("%s\n%s", one, two)
		}
	})
}
