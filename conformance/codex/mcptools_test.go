//go:build unix

package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// addServer adds a real MCP server to the tools' config.
func (r *rig) addServer(name, peer, word, settings string) {
	program := need(r.t, must(filepath.Abs("../peers/node_modules/.bin/"+peer)))
	r.write("tools.toml", r.read("tools.toml")+
		fmt.Sprintf("\n[tools.%s]\ntype = 'mcp'\nstart_timeout = '25s'\ncommand = [%q, %q]\n%s\n", name, program, word, settings))
}

func TestMCPServersToolWaitsForApproval(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.addServer("fs", "mcp-server-filesystem", r.work, "tools.write_file.approval = true")
		r.addServer("all", "mcp-server-everything", "stdio", "tools.trigger-elicitation-request.asks = true")
		c := r.proxy()
		thread := c.newThread()
		turn, q := c.turn(thread)
		q.wantDirect("sidecar.fs_write_file", "sidecar.all_trigger-elicitation-request")
		contains(t, "the model's request", q.body, "fs_directory_tree", "Returns the sum of two numbers")
		for _, answer := range []string{"Deny", "Approve"} {
			q.reply(direct(answer, "sidecar.fs_write_file", fmt.Sprintf(`{"path":"effects","content":%q}`, answer)))
			prompt := c.await(methodUserInput, thread, turn, "fs_write_file")
			r.wantEffects()
			c.answer(prompt, answer)
			q = r.model.next()
		}
		contains(t, "the refusal", q.output("Deny"), notApproved)
		contains(t, "the result", q.output("Approve"), "Successfully wrote")
		r.wantEffects("Approve")

		q = r.model.then(q, r.mode.call("read", "fs_read_text_file", `{"path":"effects"}`))
		contains(t, "the file", q.output("read"), "Approve")
		q.reply(direct("ask", "sidecar.all_trigger-elicitation-request", `{}`))
		c.respond(c.await(methodElicitation, `"name"`), object{"action": "accept", "content": object{"name": "Ada"}})
		q = r.model.next()
		contains(t, "the answer", q.output("ask"), "Name: Ada")
		c.finish(q)
		c.quit()
	})
}

func TestCodexTakesMendedNamesAndSchemas(t *testing.T) {
	schemas := map[string]string{
		"a.b":                    `"oneOf":[{"properties":{"k":{"const":"a"}},"required":["k"]},{"properties":{"k":{"const":1}},"required":["k"]}]`,
		"c-d":                    `"properties":{"next":{"$ref":"#"},"any":true,"never":false,"odd":{"type":"any"},"far":{"$ref":"other.json"}}`,
		"c_d":                    `"properties":{"pair":{"type":"array","items":[{"type":"string"}],"additionalItems":false},"list":{"type":"array"}}`,
		"größe":                  `"properties":{"a":{"enum":["x",1],"nullable":true},"b":{"type":["string","null"]},"c":{"type":"null"},"d":{"not":{"type":"string"}}}`,
		strings.Repeat("x", 200): `"patternProperties":{"^a":{"type":"integer"}},"additionalProperties":{"allOf":[{"type":"string"}]}`,
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "odd"}, nil)
	for name, schema := range schemas {
		tool := &mcp.Tool{Name: name, Description: fmt.Sprintf("Stands for %.5s.", name), InputSchema: json.RawMessage(`{"type":"object",` + schema + `}`)}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil
		})
	}
	eachMode(t, func(t *testing.T, r *rig) {
		web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
		t.Cleanup(web.Close)
		r.write("tools.toml", fmt.Sprintf("[tools.odd]\ntype = 'mcp'\nurl = %q", web.URL))
		c := r.proxy()
		_, q := c.turn(c.newThread())
		for name := range schemas {
			contains(t, "the model's request", q.body, fmt.Sprintf("Stands for %.5s.", name))
		}
		q = r.model.then(q, r.mode.call("call", "odd_a_b_2e7336dc", `{"k":1}`))
		contains(t, "the result", q.output("call"), "ran a.b")
		c.finish(q)
		c.quit()
	})
}
