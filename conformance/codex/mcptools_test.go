//go:build unix

package codex

import (
	"fmt"
	"path/filepath"
	"testing"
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
