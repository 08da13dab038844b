//go:build unix

package codex

import (
	"strings"
	"testing"
)

func function(name, description string) object {
	return object{"type": "function", "name": name, "description": description, "inputSchema": object{"type": "object"}}
}

func namespace(name string, tools ...object) object {
	return object{"type": "namespace", "name": name, "description": "The client's.", "tools": tools}
}

func experimental() object { return object{"experimentalApi": true} }

// serveOwn has the model call a tool that the client must be the one to answer.
func (c *client) serveOwn(q *request, tool string) *request {
	c.t.Helper()
	q.reply(c.mode.call(tool, tool, `{"key":"k1"}`))
	call := c.await("item/tool/call", `"tool":"`+tool[strings.Index(tool, ".")+1:]+`"`, `"k1"`)
	c.respond(call, object{"success": true, "contentItems": []object{{"type": "inputText", "text": "the client ran " + tool}}})
	q = c.model.next()
	contains(c.t, "the result", q.output(tool), "the client ran "+tool)
	return q
}

func TestClientsOwnToolStillWorks(t *testing.T) {
	t.Parallel()
	schema := object{"type": "object"}
	for form, tools := range map[string][]object{
		"typed": {function("lookup", "Look up."), namespace("tickets", function("open", "Open one."))},
		"flat": {
			{"name": "lookup", "description": "Look up.", "inputSchema": schema},
			{"namespace": "tickets", "name": "open", "description": "Open one.", "inputSchema": schema},
		},
	} {
		t.Run(form, func(t *testing.T) {
			eachMode(t, func(t *testing.T, r *rig) {
				c := r.proxyWith(experimental())
				thread := c.open("thread/start", object{"cwd": r.work, "dynamicTools": tools})
				_, q := c.turn(thread)
				contains(t, "the model's request", q.body, "Look up.", "Open one.", "Greet someone.")
				q.wantDirect("sidecar.deploy")
				c.finish(c.serveOwn(c.serveOwn(q, "lookup"), "tickets.open"))
				contains(t, "our result", c.use(thread, "greet", `{"name":"Ada"}`), "hello, Ada")
				c.wantNo("item/tool/call")
			})
		})
	}
}

func TestClientsNameWinsClash(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxyWith(experimental())
		thread := c.open("thread/start", object{"cwd": r.work, "dynamicTools": []object{function("greet", "Wave.")}})
		_, q := c.turn(thread)
		c.finish(c.serveOwn(q, "greet"))
		c.quit()
		contains(t, "the warning", r.stderr.String(), "greet")

		c = r.proxyWith(experimental())
		c.resume(thread)
		_, q = c.turn(thread)
		q.reply(r.mode.call("again", "greet", `{"name":"Ada"}`))
		c.await("item/tool/call", `"tool":"greet"`)
	})
}

func TestChangedAndRemovedToolsDoNotBlockResume(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		c.use(thread, "greet", `{"name":"Ada"}`)
		c.quit()
		r.editTools("Greet someone.", "Welcome someone.")
		r.editTools("hello, %s", "welcome, %s")
		r.editTools("[tools.where]", "[tools.folder]")
		r.editTools("[tools.deploy]", "[tools.ship]")

		for range 2 { // the second start must still know what has gone
			c = r.proxy()
			c.resume(thread)
			contains(t, "the changed tool's result", c.use(thread, "greet", `{"name":"Ada"}`), "welcome, Ada")
			contains(t, "the removed tool's result", c.use(thread, "where", `{}`), "where")
			turn, q := c.turn(thread)
			q = r.model.then(q, direct(turn, "sidecar.deploy", `{"service":"billing"}`))
			contains(t, "the removed tool's result", q.output(turn), "deploy")
			c.finish(q)
			for _, tool := range []string{"where", "deploy"} {
				c.await("item/completed", `"dynamicToolCall"`, `"tool":"`+tool+`"`, `"status":"failed"`)
			}
			c.wantNo("item/tool/call", methodUserInput)
			c.quit()
		}
		r.wantEffects()
	})
}

func TestForkKeepsToolsButNotApprovals(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		c := r.proxy()
		thread := c.newThread()
		_, prompt := c.askToDeploy(thread, "first")
		c.answer(prompt, "Approve for the rest of this thread")
		c.finish(r.model.then(r.model.next(), direct("remembered", "sidecar.deploy", `{"service":"search"}`)))
		c.quit()

		c = r.proxy()
		fork := c.open("thread/fork", object{"threadId": thread})
		contains(t, "the fork's folder", c.use(fork, "where", `{}`), "<"+r.work+">")
		_, prompt = c.askToDeploy(fork, "forked")
		r.wantEffects("billing", "search")
		c.answer(prompt, "Approve")
		contains(t, "the result", r.model.next().output("forked"), "deployed billing")
		r.wantEffects("billing", "search", "billing")
	})
}

func TestUsersDirectOnlyListSurvives(t *testing.T) {
	t.Parallel()
	const key = "features.code_mode.direct_only_tool_namespaces"
	list := []string{"tickets"}
	for name, from := range map[string]struct {
		file   string
		config object
	}{
		"config file":                 {file: key + ` = ["tickets"]`},
		"dotted key":                  {config: object{key: list}},
		"nested table":                {config: object{"features": object{"code_mode": object{"direct_only_tool_namespaces": list}}}},
		"file, beside a nested table": {key + ` = ["tickets"]`, object{"features": object{"shell_snapshot": false}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, code)
			r.configureCodex(from.file)
			check := func(c *client, thread string) {
				t.Helper()
				_, q := c.turn(thread)
				q.wantDirect("tickets.open", "sidecar.deploy")
				c.finish(q)
			}
			c := r.proxyWith(experimental())
			var thread string
			for range 5 { // Codex drops a dotted key beside a table only at random
				thread = c.open("thread/start", object{"config": from.config, "dynamicTools": []object{namespace("tickets", function("open", "Open one."))}})
				check(c, thread)
			}
			c.quit()
			c = r.proxyWith(experimental())
			for _, method := range []string{"thread/resume", "thread/fork"} {
				check(c, c.open(method, object{"threadId": thread, "config": from.config}))
			}
		})
	}
}

func TestUsersInstructionsSurvive(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		const ours = "may wait for a person"
		r.configureCodex(`developer_instructions = "Answer in Welsh."`)
		c := r.proxyWith(experimental())
		_, q := c.turn(c.newThread())
		contains(t, "the developer's messages", q.messages("developer"), "Answer in Welsh.", ours)
		c.finish(q)

		thread := c.open("thread/start", object{"developerInstructions": "Answer in verse."})
		_, q = c.turnWith(object{
			"threadId": thread, "input": words("Go on."),
			"additionalContext": object{"editor": object{"kind": "application", "value": "The open file is main.go."}},
		})
		contains(t, "the developer's messages", q.messages("developer"), "Answer in verse.", "The open file is main.go.", ours)
		c.finish(q)
		_, q = c.turn(thread)
		if n := strings.Count(q.messages("developer"), ours); n != 1 {
			t.Errorf("after two turns the model has our instructions %d times", n)
		}
	})
}

func TestPredictionForkIsNotRefused(t *testing.T) {
	r := newRig(t, code)
	c := r.proxyWith(experimental())
	thread := c.newThread()
	c.use(thread, "greet", `{"name":"Ada"}`)
	c.askToDeploy(c.open("thread/fork", object{"threadId": thread, "ephemeral": true, "excludeTurns": true, "experimentalPredictionMode": true}), "forked")
}

func TestToolsRunInTheEnvironmentsFolder(t *testing.T) {
	r := newRig(t, plain)
	c := r.proxyWith(experimental())
	thread := c.open("thread/start", object{"environments": []object{{"environmentId": "local", "cwd": r.work}}})
	contains(t, "the folder", c.use(thread, "where", `{}`), "<"+r.work+">")
}

func TestRevertStopsCallsAndKeepsInstructions(t *testing.T) {
	r := newRig(t, code)
	c := r.proxyWith(experimental())
	thread := c.open("thread/start", object{"cwd": r.work, "historyMode": "paginated"})
	turn, prompt := c.askToDeploy(thread, "first")
	c.request("thread/revert", object{"threadId": thread, "beforeTurnId": turn})
	c.awaitWithdrawal(prompt)
	c.awaitTurn("interrupted")
	for round := range 3 {
		turn, q := c.turn(thread)
		if n := strings.Count(q.messages("developer"), "may wait for a person"); n != 1 {
			t.Fatalf("in round %d the model has our instructions %d times", round, n)
		}
		if c.finish(q); round == 1 {
			c.request("thread/revert", object{"threadId": thread, "beforeTurnId": turn})
		}
	}
	r.wantEffects()
}
