package dyntools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func toolWithSchema(name, schema string, run dyntools.Handler, options ...dyntools.Option) *dyntools.Tool {
	return dyntools.NewTool(name, "Do.", json.RawMessage(schema), run, options...)
}

func TestFunctionTakesNullAsAbsent(t *testing.T) {
	h := newHost(t, dyntools.Options{}, orderTool())
	h.call("t/1/a", "order", `{"item":"tea","count":null}`).succeeds(t, `{"order":{"item":"tea","count":2},"notes":[],"next":null}`)
	h.call("t/1/b", "order", `{"item":null}`).fails(t, "item: got null, want string")
}

func TestNullDoesNotMakeARepeatANewCall(t *testing.T) {
	const schema = `{"type":"object","properties":{"memo":{"type":"string"},"payee":{"type":["string","null"]}}}`
	var payments atomic.Int64
	pay := func(context.Context, *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text(fmt.Sprint("payment ", payments.Add(1))), nil
	}
	h := newHost(t, dyntools.Options{}, toolWithSchema("pay", schema, pay))
	h.Submit(params("t/1/a", "pay", `{}`), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
		receipt.Undelivered()
		h.events <- none{}
	})
	next[none](h)
	contains(t, h.call("t/2/b", "pay", `{"memo":null}`).Text(), "payment 1")
	h.call("t/3/c", "pay", `{"payee":null}`).succeeds(t, "payment 2") // Here null is a value.
}

func TestOnlyCodexIsGivenAnotherSchema(t *testing.T) {
	const schema = `{"type":"object","properties":{"a":{"type":"array"}},"dependentRequired":{"a":["b"]}}`
	do := func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Result{}, nil }
	both := dyntools.AllowCallers(protocol.Direct, protocol.Programmatic)
	h := newHost(t, dyntools.Options{}, toolWithSchema("do", schema, do, both), runner())
	equal(t, string(wait(t, h.Tools()).Tools[0].InputSchema), schema)
	declared := declaredTool(t, h.Declaration(), "do")
	contains(t, string(declared.InputSchema), `"items":{}`)
	contains(t, declared.Description, `dependentRequired {"a":["b"]}`)
	contains(t, declaredTool(t, h.Declaration(), "run").Description, "When a program calls do", `dependentRequired {"a":["b"]}`)
}
