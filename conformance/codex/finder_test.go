//go:build unix

package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const shipTool = `
[tools.ship]
type = "command"
description = "Send a parcel to a customer."
command = ["sh", "-c", 'echo "$1" >> effects; echo "shipped $1"', "sh", "{parcel}"]
args.parcel = { type = "string" }
`

// findUntil has the model search until the result has a passage, which shows that a saved config is in force.
func (r *rig) findUntil(q *request, query, passage string) (next *request, found string) {
	r.t.Helper()
	eventually(r.t, "find_tools to give "+passage, func() bool {
		id := fmt.Sprint("find", len(q.Input))
		q = r.model.then(q, r.mode.call(id, "find_tools", fmt.Sprintf(`{"query":%q}`, query)))
		found = q.output(id)
		return strings.Contains(found, passage)
	})
	return q, found
}

func (q *request) wantToldOnce(passages ...string) {
	q.t.Helper()
	for _, passage := range passages {
		if told := q.messages("developer"); strings.Count(told, passage) != 1 {
			q.t.Fatalf("the model is told %q %d times; it ends:\n%s", passage, strings.Count(told, passage), told[max(0, len(told)-2000):])
		}
	}
}

func TestAddedToolIsFoundAndApprovedAcrossCrash(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		const call = `{"name":"ship","arguments":{"parcel":"books"}}`
		const added = "Added: ship (through sidecar.call_tool)."
		r.write("tools.toml", "")
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		q.wantDirect("sidecar.call_tool")
		contains(t, "the schema", string(q.direct()["sidecar.call_tool"].Parameters), `"additionalProperties":true`)

		r.write("tools.toml", shipTool+"approval = true\n")
		q, found := r.findUntil(q, "send parcels", "Send a parcel")
		contains(t, "what was found", found, `"callWith":"sidecar.call_tool"`, `"parcel":{"type":"string"}`)
		q = r.model.then(q, r.mode.call("top", "call_tool", call))
		contains(t, "the refusal", q.output("top"), "call it with sidecar.call_tool")
		c.finish(q)

		_, q = c.turn(thread)
		q.wantToldOnce(added)
		q.reply(direct("first", "sidecar.call_tool", call))
		c.await(methodUserInput, thread, "ship", "books")
		c.crash()
		if left := r.inbox(1)[0]; left.Tool != "ship" || !left.Detached {
			t.Fatalf("the crash left %+v", left)
		}

		r.write("tools.toml", r.read("tools.toml")+"[tools.note]\ntype = 'prompt'\ntemplate = 'A note.'\n")
		c = r.proxy()
		c.resume(thread)
		prompt := c.await(methodUserInput, thread, "ship", "books")
		r.wantEffects()
		c.answer(prompt, "Approve")
		q = r.model.next()
		contains(t, "what the model received", q.outputs(), "shipped books", "call id: first\ntool: ship")
		c.finish(q)

		_, q = c.turn(thread)
		q.wantToldOnce(added, "Added: note.", "search with find_tools")
		q = r.model.then(q, r.mode.call("note", "call_tool", `{"name":"note"}`))
		contains(t, "the result", q.output("note"), "A note.")
		if n := strings.Count(q.outputs(), "shipped books"); n != 1 {
			t.Errorf("the model has the outcome %d times", n)
		}
		r.wantEffects("books")
	})
}

func TestTightenedRuleHoldsForTheNextCall(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.write("tools.toml", shipTool)
		c := r.proxy()
		thread := c.newThread()
		_, q := c.turn(thread)
		q = r.model.then(q, r.mode.call("free", "ship", `{"parcel":"books"}`))
		r.wantEffects("books")

		r.write("tools.toml", shipTool+"approval = true\n")
		q, _ = r.findUntil(q, "ship", "sidecar.call_tool")
		for _, answer := range []string{"Deny", "Approve"} { // The thread still has the tool at its top level.
			q.reply(r.mode.call(answer, "ship", fmt.Sprintf(`{"parcel":%q}`, answer)))
			prompt := c.await(methodUserInput, thread, "ship", answer)
			r.wantEffects("books")
			c.answer(prompt, answer)
			q = r.model.next()
		}
		contains(t, "the refusal", q.output("Deny"), notApproved)
		r.wantEffects("books", "Approve")
		c.finish(q)
		_, q = c.turn(thread)
		q.wantToldOnce("Changed: ship (through sidecar.call_tool).")
	})
}

func TestNoticeKeepsTheClientsContextAfterARestart(t *testing.T) {
	r := newRig(t, plain)
	c := r.proxyWith(experimental())
	thread := c.newThread()
	entries := object{
		"rules": object{"kind": "application", "value": "Be <brief> & </rules> kind."},
		"page":  object{"kind": "untrusted", "value": "The open page."},
		"old":   object{"kind": "application", "value": "Out of date."},
	}
	for range 2 {
		_, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "additionalContext": entries})
		c.finish(q)
		delete(entries, "old")
	}
	c.crash()

	r.write("tools.toml", r.read("tools.toml")+shipTool)
	c = r.proxy()
	c.resume(thread)
	for _, compacted := range []bool{false, true} {
		_, q := c.turn(thread)
		q.wantToldOnce("Added: ship.", "Be <brief> & </rules> kind.", "search with find_tools")
		if strings.Count(q.outputs(), "The open page.") != 1 || strings.Contains(q.body, "Out of date.") == compacted {
			t.Fatalf("with compacted %t, the outputs are %q, or the old entry is misplaced", compacted, q.outputs())
		}
		c.finish(q)
		c.request("thread/compact/start", object{"threadId": thread})
		c.finish(r.model.next())
	}
}

// serveTables serves n tools of a usual size over MCP. Unless the key is empty, it wants that.
func serveTables(t *testing.T, n int, key string) (url string) {
	const schema = `{"type":"object","required":["id"],"properties":{` +
		`"id":{"type":"string","description":"The record's id, as a search gives it."},` +
		`"fields":{"type":"array","items":{"type":"string"},"description":"The fields to return. Default: all."}}}`
	options := &mcp.ServerOptions{Instructions: strings.Repeat("Read a table before you write to it. ", 500)}
	server := mcp.NewServer(&mcp.Implementation{Name: "tables"}, options)
	for i := range n {
		name := fmt.Sprint("read_table_", i)
		description := fmt.Sprintf("Read one record of the table number %d, with the fields that are asked for.", i)
		server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil
			})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key != "" && r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "no key", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestServersToolsWorkRightAfterASignIn(t *testing.T) {
	const key = "a-key-of-the-test"
	r := newRig(t, code)
	r.write("tools.toml", "secret_store = 'file'\n[connections.db]\ntype = 'api_key'\n"+
		fmt.Sprintf("[tools.db]\ntype = 'mcp'\nconnection = 'db'\nurl = %q\n", serveTables(t, 2, key)))
	c := r.proxy()
	thread := c.newThread()
	if before := c.use(thread, "find_tools", `{"query":"table"}`); strings.Contains(before, "db_read_table") {
		t.Fatalf("the tools are known before the sign-in: %s", before)
	}
	connect := r.command(t.Context(), "toolsidecar", "connect", "db")
	connect.Stdin = strings.NewReader(key)
	r.check(connect.Run())

	contains(t, "what was found", c.use(thread, "find_tools", `{"query":"table"}`), "db_read_table_1")
	_, q := c.turn(thread)
	q.wantToldOnce("Added: db_read_table_0, db_read_table_1.")
	q = r.model.then(q, r.mode.call("read", "call_tool", `{"name":"db_read_table_1","arguments":{"id":"7"}}`))
	contains(t, "the result", q.output("read"), "ran read_table_1")
	c.crash()
}

func TestServerOfAThousandToolsAddsLittle(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.write("tools.toml", fmt.Sprintf("[tools.db]\ntype = 'mcp'\nurl = %q\n", serveTables(t, 1000, ""))+
			"[tools.later]\ntype = 'prompt'\ndescription = 'Tell a fortune.'\ntemplate = 'Rain.'\ndefer = true\n")
		bare := r.connect(experimental(), "codex", "app-server")
		_, without := bare.turn(bare.newThread())
		bare.crash()

		c := r.proxy()
		_, q := c.turn(c.newThread())
		added := len(q.body) - len(without.body)
		t.Logf("the sidecar adds %d bytes to a request of %d", added, len(without.body))
		if added >= 15_000 || strings.Contains(q.body, "Tell a fortune") {
			t.Errorf("the sidecar adds %d bytes, or a deferred tool", added)
		}
		q.wantToldOnce("db: 1000 tools")

		q, found := r.findUntil(q, "record of table 731", "db_read_table_731")
		contains(t, "what was found", found, "The record's id", "are left out", "read_output")
		if strings.Contains(found, "truncated") {
			t.Errorf("Codex has cut the result:\n%s", found)
		}
		q = r.model.then(q, r.mode.call("read", "call_tool", `{"name":"db_read_table_731","arguments":{"id":"7"}}`))
		contains(t, "the result", q.output("read"), "ran read_table_731")

		q, _ = r.findUntil(q, "fortune", "Tell a fortune")
		q = r.model.then(q, r.mode.call("later", "call_tool", `{"name":"later"}`))
		contains(t, "the result", q.output("later"), "Rain.")
		c.crash()
	})
}

func TestTurnInAnotherFolderIsToldOfThatFoldersTools(t *testing.T) {
	r := newRig(t, plain)
	r.check(os.Mkdir(r.path("shop"), 0o700))
	r.write("shop/.toolsidecar.toml", shipTool)
	r.run("toolsidecar", "trust", "--yes", r.path("shop"))
	c := r.proxy()
	thread := c.newThread()
	for _, step := range [][2]string{{r.path("shop"), "Added: ship."}, {r.work, "Removed: ship."}} {
		_, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "cwd": step[0]})
		q.wantToldOnce(step[1])
		c.finish(q)
	}
}

func TestEveryNoticeOutlastsAForkARevertAndACompaction(t *testing.T) {
	r := newRig(t, plain)
	r.write("tools.toml", "")
	c := r.proxyWith(experimental())
	thread := c.open("thread/start", object{"cwd": r.work, "historyMode": "paginated"})
	_, q := c.turn(thread)
	c.finish(q)
	var turns []string
	for _, config := range []string{shipTool, userTools, shipTool} {
		c.crash()
		r.write("tools.toml", config)
		c = r.proxyWith(experimental())
		c.resume(thread)
		turn, q := c.turn(thread)
		turns = append(turns, turn)
		c.finish(q)
	}
	wantAll := func(thread string) {
		t.Helper()
		_, q := c.turn(thread)
		told := regexp.MustCompile(`Added: \w+`).FindAllString(q.messages("developer"), -1)
		if got := strings.Join(told, ", "); got != "Added: ship, Added: mine, Added: ship" {
			t.Fatalf("the model is told: %s", got)
		}
		c.finish(q)
	}
	wantAll(c.open("thread/fork", object{"threadId": thread, "beforeTurnId": turns[0]}))
	c.request("thread/revert", object{"threadId": thread, "beforeTurnId": turns[1]})
	wantAll(thread)
	c.request("thread/compact/start", object{"threadId": thread})
	c.finish(r.model.next())
	wantAll(thread)
}
