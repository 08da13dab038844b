package dyntools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type order struct {
	Item  string `json:"item" jsonschema:"description=What to order,pattern=^\\w+$"`
	Count int64  `json:"count" jsonschema:"minimum=1,default=2"`
	Extra any    `json:"extra,omitempty"`
}

type invoice struct {
	Order order    `json:"order"`
	Notes []string `json:"notes"`
	Next  *invoice `json:"next"`
}

func orderTool(options ...dyntools.Option) *dyntools.Tool {
	return dyntools.Func("order", "Order.", func(_ context.Context, _ *dyntools.Call, o order) (invoice, error) { return invoice{Order: o}, nil }, options...)
}

func TestTypedArgumentsAndResults(t *testing.T) {
	h := newHost(t, dyntools.Options{}, orderTool(dyntools.ReadOnly()))
	h.call("t/1/a", "order", `{"item":"tea"}`).succeeds(t, `{"order":{"item":"tea","count":2},"notes":[],"next":null}`)
	h.call("t/1/a", "order", `{"item":"tea","count":9007199254740993,"extra":[0.10000000000000000001,"<"]}`).
		succeeds(t, `{"order":{"item":"tea","count":9007199254740993,"extra":[0.10000000000000000001,"<"]},"notes":[],"next":null}`)
	for arguments, want := range map[string]string{
		`{"item":47}`:                     "item: got number, want string",
		`null`:                            "missing property 'item'",
		``:                                "missing property 'item'",
		`[1]`:                             "want object",
		`{"item":"a","colour":1}`:         "colour",
		`{"item":"a","count":0}`:          "count: minimum",
		`{"item":"a","count":1e30}`:       "count",
		`{"item":"a","count":1e99999999}`: "/count",
		`{"item":"a","item":"b"}`:         "duplicate",
		"{\"item\":\"\xff\"}":             "UTF-8",
	} {
		h.call("t/1/a", "order", arguments).fails(t, "Invalid arguments", want)
	}
	equal(t, h.journal(), strings.Repeat("a:failed ", 9)+"a:failed")
	h.idle()
}

func TestBadDefinitions(t *testing.T) {
	schema := func(raw string) *dyntools.Tool {
		return dyntools.NewTool("a", "", json.RawMessage(raw), func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Result{}, nil })
	}
	output := func(raw string) dyntools.Option { return dyntools.OutputSchema(json.RawMessage(raw)) }
	for want, tools := range map[string][]*dyntools.Tool{
		"only the characters":      {tool("a.b", mirror)},
		"at most 128":              {tool(strings.Repeat("a", 129), mirror)},
		"reserved":                 {tool("mcp__x", mirror)},
		"hidden":                   {tool("exec-command", mirror)},
		"two tools are named":      {tool("a", mirror), tool("a", mirror)},
		"code mode":                {tool("b-c", mirror), tool("b_c", mirror)},
		"Func or NewTool":          {{}},
		`"type": "object"`:         {schema(`{"type":"string"}`)},
		"at the root":              {schema(`{"type":"object","anyOf":[{}]}`)},
		"only into the schema":     {schema(`{"type":"object","properties":{"a":{"$ref":"file:///schema.json"}}}`)},
		"properties.a.type":        {schema(`{"type":"object","properties":{"a":{"type":"text"}}}`)},
		`default of "a"`:           {schema(`{"type":"object","properties":{"a":{"type":"string","default":1}}}`)},
		"must be positive":         {tool("a", mirror, dyntools.Timeout(0))},
		"must not be empty":        {tool("a", mirror, dyntools.AllowCallers())},
		"repeated":                 {tool("a", mirror, dyntools.AllowCallers(protocol.Direct, protocol.Direct))},
		`not "robot"`:              {tool("a", mirror, dyntools.AllowCallers("robot"))},
		"additionalProperties":     {tool("a", mirror, output(`{"type":"object"}`))},
		"two output schemas":       {orderTool(output(`{"type":"object","additionalProperties":false}`))},
		"chan int":                 {dyntools.Func("a", "", func(context.Context, *dyntools.Call, struct{ C chan int }) (string, error) { return "", nil })},
		"input schema: its root m": {dyntools.Func("a", "", func(context.Context, *dyntools.Call, int) (string, error) { return "", nil })},
	} {
		_, err := dyntools.Open(t.Context(), dyntools.Options{Tools: tools})
		contains(t, fmt.Sprint(err), want)
	}
}

func TestFailuresAreResults(t *testing.T) {
	h := newHost(t, dyntools.Options{},
		tool("errs", func(context.Context, *dyntools.Call) (string, error) {
			return "", protocol.Errorf(protocol.Busy, "no luck")
		}),
		tool("mute", func(context.Context, *dyntools.Call) (string, error) { return "", errors.New("") }),
		tool("panics", func(context.Context, *dyntools.Call) (string, error) { panic("boom") }),
		tool("exits", func(context.Context, *dyntools.Call) (string, error) { runtime.Goexit(); return "", nil }),
		tool("unsure", mirror, dyntools.ApprovalIf(func(none) bool { panic("cannot tell") })),
		tool("rude", asker),
		tool("lost", func(context.Context, *dyntools.Call) (string, error) { return "", dyntools.ErrUnknownOutcome }),
		tool("loose", mirror, dyntools.OutputSchema(json.RawMessage(`{"type":"object","additionalProperties":false}`))))
	h.call("t/1/a", "errs", "{}").fails(t, "no luck")
	h.call("t/1/b", "mute", "{}").fails(t, "gave no reason")
	h.call("t/1/c", "panics", "{}").fails(t, "panic", "boom")
	h.call("t/1/d", "exits", "{}").fails(t, "exited")
	h.call("t/1/e", "unsure", "{}").fails(t, "cannot tell")
	h.call("t/1/f", "rude", "{}").fails(t, "may not ask")
	h.call("t/1/g", "loose", "{}").fails(t, "output schema")
	h.call("t/1/i", "lost", "{}").fails(t, "outcome is unknown")
	is(t, h.call("t/1/h", "absent", "{}").err, protocol.UnknownTool)
	is(t, h.call("t/ 1/h", "errs", "{}").err, protocol.InvalidInput)
	rows := slices.Sorted(strings.FieldsSeq(h.journal()))
	equal(t, strings.Join(rows, " "), "a:failed b:failed c:failed d:failed e:failed f:failed g:failed h:failed i:unknown")
	h.idle()
}

func TestContent(t *testing.T) {
	type content = dyntools.Content
	png := content{MediaType: "image/png", Data: []byte("png")}
	const image = `{"type":"inputImage","imageUrl":"data:image/png;base64,cG5n"}`
	text := func(s string) string { return `{"type":"inputText","text":"` + s + `"}` }
	items := func(success bool, items ...string) string {
		return fmt.Sprintf(`{"contentItems":[%s],"success":%t}`, strings.Join(items, ","), success)
	}
	for _, c := range []struct {
		result            dyntools.Result
		plain, structured string // structured is the same if empty
	}{
		{dyntools.Result{}, items(true), ""},
		{dyntools.Text(""), items(true, text("")), ""},
		{dyntools.Text("a\xffb"), items(true, text("a\uFFFDb")), ""},
		{dyntools.JSON([]byte("[ 1,\n9007199254740993 ]")), items(true, text("[1,9007199254740993]")), `{"structuredContent":[1,9007199254740993],"success":true}`},
		{dyntools.JSON([]byte("null")), items(true, text("null")), `{"structuredContent":null,"success":true}`},
		{dyntools.Result{Content: []content{{Text: "a"}}, Structured: []byte("1")}, items(true, text("a")), ""},
		{dyntools.Media("audio/wav; rate=8000", []byte("wav")), items(true, `{"type":"inputAudio","audioUrl":"data:audio/wav;base64,d2F2"}`), ""},
		{dyntools.Result{Content: []content{{URI: "file:///a"}, png, {URI: "file:///b", MediaType: "text/plain", Data: []byte("b")}}}, items(true, text("file:///a"), image, text("b")), ""},
		{dyntools.Result{Content: []content{{Text: "a"}, {Text: "b"}}, Failed: true}, items(false, text(`a\nb`)), `{"errorMessage":"a\nb","success":false}`},
		{dyntools.Result{Content: []content{{Text: "a"}, png}, Failed: true}, items(false, text("a"), image), ""},
		{dyntools.Result{Structured: []byte("[1]"), Failed: true}, items(false, text("[1]")), `{"errorMessage":"[1]","success":false}`},
	} {
		h := newHost(t, dyntools.Options{}, returning(c.result))
		if c.structured == "" {
			c.structured = c.plain
		}
		// The second call gets the recorded outcome, in the form that it asks for.
		for _, form := range [][2]string{{"", c.plain}, {protocol.StructuredFormat, c.structured}} {
			p := params("t/1/a", "fixed", "{}")
			p.SupportedResultFormat = form[0]
			result, err := h.Call(t.Context(), p)
			is(t, err, nil)
			equal(t, wire(t, result), form[1])
		}
	}
	file := newHost(t, dyntools.Options{}, returning(dyntools.Media("application/pdf", []byte("%")))).call("t/1/a", "fixed", "{}")
	equal(t, file.Success, true)
	contains(t, file.Text(), "content.pdf (application/pdf, 1 bytes)", "kept as the artifact art_")
	newHost(t, dyntools.Options{}, returning(dyntools.JSON([]byte("{")))).call("t/1/a", "fixed", "{}").fails(t, "not valid JSON")
}

func returning(result dyntools.Result) *dyntools.Tool {
	return dyntools.Func("fixed", "", func(context.Context, *dyntools.Call, none) (dyntools.Result, error) { return result, nil })
}

func TestOutputLimit(t *testing.T) {
	type request struct {
		Repeat int
		Form   string
	}
	h := newHost(t, dyntools.Options{OutputLimit: 11}, dyntools.Func("long", "", func(_ context.Context, call *dyntools.Call, r request) (dyntools.Result, error) {
		text := "S" + strings.Repeat("é", r.Repeat) + "E"
		capture := call.NewCapture()
		for _, b := range []byte(text) {
			_, _ = capture.Write([]byte{b})
		}
		return map[string]dyntools.Result{
			"text":    dyntools.Text(text),
			"capture": {Content: []dyntools.Content{capture.Text()}},
			"end":     {Content: []dyntools.Content{capture.End(3)}},
			"pieces":  {Content: []dyntools.Content{{Text: text}, {Text: text}}},
			"json":    dyntools.JSON([]byte(`"` + text + `"`)),
		}[r.Form], nil
	}, dyntools.ReadOnly()))
	for arguments, want := range map[string]string{
		`{"Repeat":4,"Form":"text"}`:      "SééééE",
		`{"Repeat":4,"Form":"capture"}`:   "SééééE",
		`{"Repeat":100,"Form":"text"}`:    "Séé\n[... 192 bytes cut ...]\nééE",
		`{"Repeat":100,"Form":"capture"}`: "Séé\n[... 192 bytes cut ...]\nééE",
		`{"Repeat":100,"Form":"end"}`:     "[... 199 bytes cut ...]\néE",
		`{"Repeat":4,"Form":"pieces"}`:    "Séé\n[... 11 bytes cut ...]\nééE",
		`{"Repeat":100,"Form":"json"}`:    "\"Sé\n[... 194 bytes cut ...]\nééE\"",
	} {
		got := h.call("t/1/a", "long", arguments)
		if strings.Contains(want, "bytes cut") {
			want = got.Kept.Line() + want
		}
		got.succeeds(t, want)
		equal(t, utf8.ValidString(got.Text()), true)
	}
}

func TestResultWithASchemaIsNeverCut(t *testing.T) {
	h := newHost(t, dyntools.Options{OutputLimit: 100}, orderTool())
	h.call("t/1/a", "order", `{"item":"`+strings.Repeat("a", 100)+`"}`).fails(t, "over the limit of 100 bytes")
}

func TestDeclaration(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("z", mirror), tool("lazy", mirror, dyntools.Defer()), orderTool(dyntools.Approval()), tool("b", asker, dyntools.Asks()))
	d := wait(t, h.Declare(protocol.DeclareParams{}))
	var names []string
	for _, entry := range d.DynamicTools {
		names = append(names, entry.Type+":"+entry.Name)
		for _, inner := range entry.Tools {
			names = append(names, inner.Name)
		}
	}
	equal(t, strings.Join(names, " "), "function:call_tool function:find_tools namespace:sidecar b call_tool find_tools job_status job_stop order read_output namespace:sidecar_tools lazy function:z")
	equal(t, d.DynamicTools[2].Tools[5].Description, "Order.\n\nLimits on the arguments:\n- count: minimum 1, default 2\n- item: pattern ^\\w+$")
	equal(t, wire(t, d.Config), `{"features.code_mode.direct_only_tool_namespaces":["sidecar"]}`)
	equal(t, len(wait(t, h.Declare(protocol.DeclareParams{Tools: []string{"z", "gone"}})).DynamicTools), 4)
}

func TestRedeclaring(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	thread := protocol.DeclareParams{ThreadID: "t", Cwd: t.TempDir()}
	first := newHost(t, options, tool("kept", mirror), tool("changed", mirror), tool("gone", mirror))
	equal(t, len(wait(t, first.Declare(thread)).Warnings), 0)

	h := newHost(t, options, tool("kept", func(_ context.Context, call *dyntools.Call) (string, error) { return call.Cwd, nil }),
		tool("changed", mirror, dyntools.Approval()), tool("new", mirror))
	err := refusal(h.Declare(thread))
	is(t, err, protocol.Conflict)
	contains(t, err.Error(), "the tool changed changed, the tool gone was removed;")
	equal(t, len(wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t", AcceptChanges: true})).Warnings), 1)
	wait(t, h.Declare(thread))
	equal(t, strings.Join(h.Known("t"), " "), "call_tool changed find_tools gone job_status job_stop kept new read_output")

	h.observe(protocol.MethodThreadStarted, `{"thread":{"id":"child","parentThreadId":"t"}}`)
	h.call("child/1/a", "kept", "{}").succeeds(t, thread.Cwd)
	contains(t, wait(t, h.Declare(protocol.DeclareParams{ThreadID: "u", Cwd: options.State + "/.."})).Warnings[0], "state.db")
}

func TestManyChangesMakeAShortWarning(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	thread := protocol.DeclareParams{ThreadID: "t"}
	var before, after []*dyntools.Tool
	for _, name := range strings.Fields("a b c d e") {
		before = append(before, tool(name, mirror))
		after = append(after, tool(name, mirror, dyntools.Approval()))
	}
	before = append(before, tool("x", mirror), tool("y", mirror))
	wait(t, newHost(t, options, before...).Declare(thread))

	h := newHost(t, options, after...)
	contains(t, refusal(h.Declare(thread)).Error(), "5 tools changed (a, b, c, d, e), 2 tools were removed (x, y);")
	thread.AcceptChanges = true
	warnings := wait(t, h.Declare(thread)).Warnings
	contains(t, strings.Join(warnings, ""), "5 tools changed (a, b, c and 2 more), 2 tools were removed (x, y);")
}

func TestToolsetsCloseLastFirst(t *testing.T) {
	closed := make(chan string, 10)
	hang := make(chan none)
	defer close(hang)
	set := func(name string, open error, closing func() error) dyntools.Toolset {
		return dyntools.Toolset{
			Name:  name,
			Open:  func(context.Context) ([]*dyntools.Tool, error) { return []*dyntools.Tool{tool(name, mirror)}, open },
			Close: func(context.Context) error { closed <- name; return closing() },
		}
	}
	fine := func() error { return nil }
	order := func(n int) (names string) {
		for range n {
			names += receive(t, closed)
		}
		equal(t, len(closed), 0)
		return names
	}
	for want, last := range map[string]dyntools.Toolset{`"c": refused`: set("c", errors.New("refused"), fine), "has that name": set("a", nil, fine)} {
		_, err := dyntools.Open(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{set("a", nil, fine), set("b", nil, fine), last}})
		contains(t, fmt.Sprint(err), want)
		equal(t, order(2), "ba")
	}
	_, err := dyntools.Open(t.Context(), dyntools.Options{State: t.TempDir(), Toolsets: []dyntools.Toolset{set("a", nil, fine)}})
	contains(t, fmt.Sprint(err), "state file")
	equal(t, order(1), "a")

	h := newHost(t, dyntools.Options{LifecycleTimeout: 200 * time.Millisecond, Toolsets: []dyntools.Toolset{
		set("a", nil, func() error { panic("late") }), set("b", nil, func() error { <-hang; return nil }), set("c", nil, func() error { return errors.New("first") }),
	}})
	e := protocol.AsError(refusal(h.Shutdown()))
	equal(t, order(3), "cba")
	equal(t, wire(t, e), `{"code":-32603,"message":"close toolset \"c\": first","data":{"kind":"internal","also":[`+
		`{"kind":"timeout","message":"toolset \"b\" did not close in time"},{"kind":"internal","message":"close toolset \"a\": panic: late"}]}}`)
	is(t, h.call("t/1/a", "a", "{}").err, protocol.Fenced)
}

func TestDeclareWarnsOnceOfAnUnknownName(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool("a", mirror), tool("old", mirror))
	for _, thread := range []string{"", "t"} {
		warnings := wait(t, h.Declare(protocol.DeclareParams{ThreadID: thread, Tools: []string{"a", "old", "typo"}})).Warnings
		equal(t, strings.Join(warnings, "|"), `tools names what is not a tool: ["typo"]`)
	}
	is(t, h.Close(), nil)
	h = newHost(t, options, tool("a", mirror))
	again := protocol.DeclareParams{ThreadID: "t", Tools: []string{"a", "old"}, AcceptChanges: true}
	equal(t, len(wait(t, h.Declare(again)).Warnings), 1)
	equal(t, len(wait(t, h.Declare(again)).Warnings), 0)
}
