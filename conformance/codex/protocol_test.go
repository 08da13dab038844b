//go:build unix

package codex

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// ownFrame is a frame that the proxy has made or edited. A reply has the method of its request.
type ownFrame struct {
	frame
	// list is the file of the schema that has the method.
	list string
}

// String gives the frame as "METHOD params JSON", "METHOD result JSON" or "METHOD error JSON".
func (f ownFrame) String() string {
	switch {
	case f.Error != nil:
		return fmt.Sprintf("%s error %s", f.Method, f.Error)
	case f.Result != nil:
		return fmt.Sprintf("%s result %s", f.Method, f.Result)
	}
	return fmt.Sprintf("%s params %s", f.Method, f.Params)
}

// everyKindOfFrame has a pattern for each kind of frame that the proxy makes or edits.
// The test fails if it has not seen one, so a new kind needs a line here and a step in the test.
var everyKindOfFrame = []string{
	// To Codex.
	`^initialize params .*"experimentalApi":true.*"optOutNotificationMethods"`,
	`^thread/start params .*"type":"namespace"`,
	`^thread/start params .*"deferLoading":true`,
	`^thread/start params .*"outputSchema"`,
	`^thread/resume params .*direct_only`,
	`^thread/fork params .*direct_only`,
	`^turn/start params .*"additionalContext"`,
	`^turn/start params .*"toolsidecar_changes_0001"`,
	`^turn/steer params .*"additionalContext"`,
	`^turn/start params .*"toolOutput".*"retain":true`,
	`^turn/start params .*"toolOutput".*"input_image"`,
	`^thread/inject_items params`,
	`^config/read params`,
	`^model/list params`,
	`^thread/read params`,
	`^thread/items/list params`,
	`^thread/turns/list params`,
	`^item/tool/call result .*"inputText"`,
	`^item/tool/call result .*"inputImage"`,
	`^item/tool/call result .*"inputAudio"`,
	`^item/tool/call result .*"structuredContent"`,
	`^item/tool/call result .*"errorMessage"`,
	// To the client.
	`^item/tool/requestUserInput params .*"Approve"`,
	`^item/tool/requestUserInput params .*Which region`,
	`^item/tool/requestUserInput params .*"itemId":"trust-`,
	`^mcpServer/elicitation/request params`,
	`^serverRequest/resolved params`,
	`^hook/started params .*"statusMessage":"[^"]`,
	`^hook/completed params .*"kind":"warning"`,
	`^warning params`,
	// An error for Codex has the same form, but is sent only when an interrupt loses a race.
	`^thread/list error`,
}

// otherSchemas are changes that a later Codex might make, each of which must be noticed.
var otherSchemas = map[string]struct{ old, replacement, misfit string }{
	"a method is renamed":          {`"thread/inject_items"`, `"thread/items/inject"`, "thread/inject_items params"},
	"an optional field goes":       {`"additionalContext"`, `"context"`, "turn/start params"},
	"a nested field goes":          {`"retain"`, `"keep"`, "turn/start params"},
	"a declaration's field goes":   {`"deferLoading"`, `"defer"`, "thread/start params"},
	"a value of an enum goes":      {`"application"`, `"app"`, "turn/steer params"},
	"a reply's field is renamed":   {`"imageUrl"`, `"url"`, "item/tool/call result"},
	"a history item is renamed":    {`"function_call_output"`, `"tool_output"`, "thread/inject_items params"},
	"a hook's field goes":          {`"statusMessage"`, `"statusText"`, "hook/started params"},
	"a prompt needs another field": {`"questions",`, `"questions", "deadline",`, methodUserInput + " params"},
}

func TestFramesFitCodexsSchema(t *testing.T) {
	r := newRig(t, code)
	files := r.generateSchema()
	frames := r.recordEveryKindOfFrame()
	wantFit(t, files, frames, everyKindOfFrame)
	for name, change := range otherSchemas {
		t.Run(name, func(t *testing.T) {
			affected := slices.DeleteFunc(slices.Clone(frames), func(f ownFrame) bool {
				return !strings.HasPrefix(f.String(), change.misfit)
			})
			if len(misfits(newProtocolSchema(files, change.old, change.replacement), affected)) == 0 {
				t.Errorf("with %s for %s, every %s still fits", change.replacement, change.old, change.misfit)
			}
		})
	}
	t.Run("methods", func(t *testing.T) { wantProxysMethodsKnown(t, files) })
}

// wantFit checks that there is a frame of each kind, and that all fit the schema.
func wantFit(t *testing.T, files fs.FS, frames []ownFrame, kinds []string) {
	t.Helper()
	for _, kind := range kinds {
		pattern := regexp.MustCompile(kind)
		if !slices.ContainsFunc(frames, func(f ownFrame) bool { return pattern.MatchString(f.String()) }) {
			t.Errorf("the proxy sent no frame like %s", kind)
		}
	}
	for _, misfit := range misfits(newProtocolSchema(files), frames) {
		t.Error(misfit)
	}
}

func misfits(schema *protocolSchema, frames []ownFrame) (found []string) {
	for _, f := range frames {
		if err := schema.check(f); err != nil {
			const format = "%.1500s\ndoes not fit Codex's schema (\"false schema\" may mark an unknown field): %.3000v"
			found = append(found, fmt.Sprintf(format, f, err))
		}
	}
	return found
}

// wantProxysMethodsKnown covers the methods that the proxy only listens for, too. It finds them in its source.
func wantProxysMethodsKnown(t *testing.T, files fs.FS) {
	schema := newProtocolSchema(files)
	constant := regexp.MustCompile(`(?m)^\s*(?:const )?method[A-Z]\w* += "([^"]+)"`)
	var source string
	for _, file := range must(filepath.Glob("../../rpc/proxy/*.go")) {
		source += string(must(os.ReadFile(file)))
	}
	matches := constant.FindAllStringSubmatch(source, -1)
	if len(matches) == 0 {
		t.Fatal("the proxy's source names no method")
	}
	lists := []string{clientRequests, clientNotifications, serverRequests, serverNotifications}
	for _, match := range matches {
		has := func(list string) bool {
			_, _, err := schema.method(list, match[1])
			return err == nil
		}
		if !slices.ContainsFunc(lists, has) {
			t.Errorf("Codex's schema has no method %s", match[1])
		}
	}
}

// recordEveryKindOfFrame plays a thread's life, and returns what the proxy made or edited in it.
func (r *rig) recordEveryKindOfFrame() []ownFrame {
	r.withJobs("limits.line = '100kB'\n" + r.read("tools.toml") + string(must(os.ReadFile("testdata/frames.toml"))))
	r.serveMedia()

	c := r.tappedProxy()
	thread := c.newThread()
	c.callEveryKindOfTool(thread)
	c.askEveryKindOfQuestion(thread)
	c.addAProjectsTool()
	c.open("thread/fork", object{"threadId": thread})
	c.open("thread/start", writing(r.root)) // The state is in reach there, which gets a warning.
	c.await("warning")
	c.send(object{"id": "large", "method": "thread/list", "params": object{"searchTerm": strings.Repeat("x", 200_000)}})
	c.take("the refusal", func(f frame) bool { return string(f.ID) == `"large"` })

	// A job ends while all is down, so the next proxy reads the history before it wakes the thread.
	c.startJob(thread, "unit")
	c.await("hook/started")
	r.crashAllBut(c.cmd.Process.Pid, "unit")
	r.release("unit", "all passed")
	r.awaitJobs(1, "completed")
	next := r.tappedProxy()
	next.resume(thread)
	next.finish(r.model.next().wantOnce("verdict of unit"))

	// A job that ends with a picture.
	next.use(thread, "snapshot", `{}`)
	r.release("shutter", "")
	next.finish(r.model.next())
	next.quit()
	return r.ownFrames(c.cmd.Process.Pid, next.cmd.Process.Pid)
}

// serveMedia puts a picture in the workspace, and the server media.mjs beside the config.
func (r *rig) serveMedia() {
	r.write("work/picture.png", string(standin.Picture("png", 1)))
	r.write("media.mjs", string(must(os.ReadFile("testdata/media.mjs"))))
}

func (c *client) callEveryKindOfTool(thread string) {
	turn, q := c.turn(thread)
	context := object{"editor": object{"kind": "application", "value": "No file is open."}}
	steer := object{"threadId": thread, "expectedTurnId": turn, "input": words("Hurry."), "additionalContext": context}
	q = c.model.then(q, script("calls", `await Promise.all([
		tools.greet({name: "Ada"}), tools.broken({}), tools.mirror({n: 1}), tools.media_play({})])`))
	c.request("turn/steer", steer)
	q.reply(say("Hurrying."))
	c.finish(c.model.next())
}

func (c *client) askEveryKindOfQuestion(thread string) {
	turn, q := c.turn(thread)
	q.reply(direct("text", "sidecar.region", `{}`))
	c.answer(c.await(methodUserInput, "Which region?"), "north")
	c.model.next().reply(direct("form", "sidecar.survey", `{}`))
	c.respond(c.await(methodElicitation), object{"action": "decline"})
	c.model.next().reply(direct("approval", "sidecar.stall", `{}`))
	c.answer(c.await(methodUserInput, "stall"), "Approve")
	eventually(c.t, "the tool to start", func() bool { return c.read("work/stalled") != "" })
	c.interrupt(thread, turn)
	c.wantHeardOnce(thread, "tool: stall")
}

// addAProjectsTool has the person trust a project's file, and the model told of its tool.
func (c *client) addAProjectsTool() {
	project := c.folder("project")
	const tool = "tools.lint = { type = 'prompt', description = 'Lint it.', template = 'Clean.' }"
	c.write("project/.toolsidecar.toml", tool)
	thread := c.open("thread/start", object{"cwd": project})
	c.answer(c.await(methodUserInput, thread, "trust-"), "Trust")
	_, q := c.turn(thread)
	q, _ = c.findUntil(q, "lint", "Lint it.")
	c.finish(q)
	_, q = c.turn(thread)
	q.wantToldOnce("Added: lint")
	c.finish(q)
}

// tappedProxy connects through a proxy that has a tap on each side.
func (r *rig) tappedProxy() *client {
	command := r.tap(append([]string{"toolsidecar", "proxy", "--progress", "--"}, r.tap("codex", "app-server")...)...)
	muted := object{"optOutNotificationMethods": []string{"item/completed", "item/started"}}
	return r.connect(muted, command[0], command[1:]...)
}

// ownFrames returns what came out of the proxies and had not gone in. outer has the ids of the
// taps between the client and a proxy. The other taps are between a proxy and Codex.
func (r *rig) ownFrames(outer ...int) (own []ownFrame) {
	tapes := r.recordings()
	foreign := map[string]bool{}
	key := func(f frame) string { return string(must(json.Marshal(f))) }
	sides := func(tape recording) (in, out []frame) {
		if slices.Contains(outer, tape.pid) {
			return tape.received, tape.sent
		}
		return tape.sent, tape.received
	}
	for _, tape := range tapes {
		in, _ := sides(tape)
		for _, f := range in {
			foreign[key(f)] = true
		}
	}
	for _, tape := range tapes {
		in, out := sides(tape)
		for _, f := range out {
			if !foreign[key(f)] {
				own = append(own, classify(f, in, slices.Contains(outer, tape.pid)))
			}
		}
	}
	return own
}

// classify finds where the schema describes a frame. in is what the proxy got from the frame's receiver.
func classify(f frame, in []frame, toClient bool) ownFrame {
	requests, notifications, answered := clientRequests, clientNotifications, serverRequests
	if toClient {
		requests, notifications, answered = serverRequests, serverNotifications, clientRequests
	}
	switch {
	case f.ID == nil:
		return ownFrame{f, notifications}
	case f.Method != "":
		return ownFrame{f, requests}
	}
	for _, request := range in {
		if request.Method != "" && string(request.ID) == string(f.ID) {
			f.Method = request.Method
		}
	}
	return ownFrame{f, answered}
}
