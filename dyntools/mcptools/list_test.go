//go:build unix

package mcptools

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestEveryPageIsReadAndFollowed(t *testing.T) {
	eachPeer(t, func(t *testing.T, _ folder, c Config) {
		h := newHost(t, c)
		equal(t, h.names(), sdkTools)
		h.send("s_grow", `{}`).gives()
		eventually(t, "the new tool", func() bool { return h.names() == sdkTools+" s_new" })
		h.send("s_new", `{}`).gives("new")
		equal(t, h.warned(), "")
	})
}

func pageOf(next string, names ...string) string {
	var tools []string
	for _, name := range names {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	return fmt.Sprintf(`{"tools":[%s],"nextCursor":%q}`, strings.Join(tools, ","), next)
}

func TestSubscriptionThatServerCancelsIsRenewed(t *testing.T) {
	f := newFolder(t)
	f.write("fault", "ends subscriptions")
	newHost(t, f.program("raw"))
	f.await(t, methodListen, 2)
}

func TestCursorsThatLoopEnd(t *testing.T) {
	f := newFolder(t)
	f.write("list", pageOf("1", "a"))
	f.write("list1", pageOf("2"))
	f.write("list2", pageOf("1", "a", "b"))
	h := newHost(t, f.program("raw"))
	equal(t, h.names(), "s_a s_b")
	contains(t, h.warned(), "repeats a nextCursor")
}

func TestToolsLastSeenAreOfOneCommand(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	first := newHost(t, c)
	equal(t, first.names(), "s_do")
	first.stop()
	c.Command = []string{"./another"}
	h := newHost(t, c)
	equal(t, h.names(), "")
	contains(t, h.warned(), "its tools are not known")
}

func TestIncludeAndExclude(t *testing.T) {
	f := newFolder(t)
	f.write("list", pageOf("", "read_a", "read_secret", "write_a", "stat"))
	c := f.program("raw")
	c.Include, c.Exclude = []string{"read_*", "stat", "raed"}, []string{"*secret"}
	h := newHost(t, c)
	equal(t, h.names(), "s_read_a s_stat")
	contains(t, h.warned(), `include: "raed" matches none`)
	equal(t, protocol.AsError(receive(t, h.send("s_write_a", `{}`).outcome).err).Data.Kind, protocol.UnknownTool)
}

func TestNamesAreValidAndStable(t *testing.T) {
	f := newFolder(t)
	long := strings.Repeat("x", 200)
	f.write("list", pageOf("", "a.b", "c-d", long+"1", long+"2", "größe"))
	first := newHost(t, f.program("raw"))
	before := strings.Fields(first.names())
	equal(t, len(before), 5)
	contains(t, first.names(), "s_a_b_2e7336dc s_c-d s_gr__e_")
	first.stop()

	f.write("list", pageOf("", "größe", long+"2", "c_d", "a_b", "a/b", long+"1", "c-d", "a.b"))
	second := newHost(t, f.program("raw"))
	equal(t, len(second.tools()), 8)
	contains(t, second.names(), append(before, "s_a_b ", "s_c_d_")...)
	second.send("s_a_b_2e7336dc", `{}`).gives("done")
	equal(t, f.count("called a.b"), 1)
}

func TestFaultyToolIsLeftOutAlone(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[null,7,{"name":"text","inputSchema":{"type":"string"}},{"name":"odd","description":1},`+
		`{"name":"twice"},{"name":"twice","title":"Other"},{"name":"bare"},{"name":"task","execution":{"taskSupport":"required"}},`+
		`{"name":"union","inputSchema":{"oneOf":[{"properties":{"id":{"type":"integer"}},"required":["id"]},{"properties":{"url":{"type":"string"}},"required":["url"]}]}}]}`)
	h := newHost(t, f.program("raw"))
	equal(t, h.names(), "s_bare s_union")
	contains(t, h.warned(), `"text" is left out: input schema: it describes no object`, `"twice" is left out`, "it has no name",
		`"odd" is left out: its definition is malformed: description has the wrong type`, `"task" is left out: it runs only as an MCP task`)
	h.send("s_union", `{"url":"x"}`).gives("done")
	h.send("s_union", `{"id":"x"}`).fails("Invalid arguments: id")
}

func TestAWarningIsGivenOnceAcrossReloadsUntilExcluded(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"odd","description":1},{"name":"bare"},`+
		`{"name":"task","execution":{"taskSupport":"required"}}]}`)
	config := f.program("raw")
	config.Pool = new(Pool)
	h := newHost(t, config)
	equal(t, h.names(), "s_bare")
	contains(t, h.warned(), `"odd" is left out`, `"task" is left out`, "add its name to the server's exclude")

	var warnings atomic.Int32
	config.Warn = func(*Warning) { warnings.Add(1) }
	for _, step := range []struct {
		exclude []string
		want    int32
	}{{nil, 0}, {nil, 0}, {[]string{"odd", "task"}, 0}, {[]string{"task"}, 1}} {
		config.Exclude = step.exclude
		equal(t, h.Reload(t.Context(), dyntools.Options{Toolsets: []dyntools.Toolset{Toolset(config)}}), nil)
		equal(t, h.names(), "s_bare")
		equal(t, warnings.Load(), step.want)
	}

	config.Pool = nil
	config.Exclude = []string{"odd", "task"}
	fresh := newHost(t, config)
	equal(t, fresh.names(), "s_bare")
	equal(t, fresh.warned(), "")
}

func TestNameTakenByOtherToolIsLeftToIt(t *testing.T) {
	f := newFolder(t)
	f.write("list", pageOf("", "a_b", "c"))
	one, other := f.program("raw"), folder(t.TempDir()).program("raw")
	other.Name = "s_a"
	folder(other.Dir).write("list", pageOf("", "b"))
	h := newHost(t, one, other)
	equal(t, h.names(), "s_a_b s_c")
	h.send("s_a_b", `{}`).gives()
	equal(t, f.count("called a_b"), 1)
}

func TestOutputSchemaIsForPrograms(t *testing.T) {
	f := newFolder(t)
	const output = `"outputSchema":{"type":"object","properties":{"n":{"type":"integer"}},"additionalProperties":false}`
	f.write("list", `{"tools":[{"name":"a",`+output+`},{"name":"b",`+output+`},{"name":"c","outputSchema":{"type":"object"}}]}`)
	c := f.program("raw")
	c.Defaults.Typed, c.Tools = true, map[string]Settings{"a": {Options: []dyntools.Option{dyntools.ReadOnly()}}}
	tools := newHost(t, c).tools()
	equal(t, fmt.Sprint(tools[0].OutputSchema != nil, tools[1].OutputSchema != nil, tools[2].OutputSchema != nil), "false true false")
}
