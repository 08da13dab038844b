package proxy

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestMutedNotificationsStillFence(t *testing.T) {
	r := start(t, "deploy")
	got := r.exchange("initialize", `{"clientInfo":{"name":"x"},"capabilities":{"new":1,"optOutNotificationMethods":["item/completed","item/started","turn/completed"]}}`, `{}`)
	same(t, got.at("params", "capabilities"), `{"new":1,"experimentalApi":true,"optOutNotificationMethods":["item/started"]}`)
	r.begin().call(1, "sidecar.deploy", `{}`)
	prompt := r.client.expect(methodUserInput)
	r.codex.send(`{"method":"turn/completed","params":{"threadId":"T","turn":{"id":"U","status":"interrupted"}}}`)
	r.withdrawn(prompt)
	same(t, r.codex.next().at("error", "data", "kind"), `"fenced"`)
	r.codex.send("%s", itemCompleted(1, "failed"))
	r.client.reply(prompt, `{"answers":{"answer":{"answers":["Approve"]}}}`)
	if r.quiet(); r.deploys.Load() != 0 {
		t.Fatal("a late approval ran")
	}
}

func TestExperimentalNotificationsReachOnlyClientThatAsked(t *testing.T) {
	for _, params := range []string{`{}`, `{"capabilities":null}`, `{"capabilities": {"experimentalApi":true}}`} {
		r := start(t)
		same(t, r.exchange("initialize", params, `{}`).at("params", "capabilities"), `{"experimentalApi":true}`)
		for _, method := range []string{methodReadStateChanged, methodSettingsUpdated, "thread/queue/changed", "turn/moderationMetadata"} {
			if r.codex.send(`{"method":%q,"params":{}}`, method); strings.Contains(params, "true") {
				r.client.expect(method)
			}
		}
		r.quiet()
	}
}

func TestDirectOnlyListIsJoined(t *testing.T) {
	const list = `{"direct_only_tool_namespaces":["user"]}`
	for _, c := range []struct{ user, client, want string }{
		{`null`, `null`, `{"features.code_mode.LIST":["sidecar"]}`},
		{list, `{"model":"m"}`, `{"model":"m","features.code_mode.LIST":["user","sidecar"]}`},
		{list, `{"features.code_mode.LIST":["own","sidecar"]}`, `{"features.code_mode.LIST":["own","sidecar"]}`},
		{list, `{"features":{"apps":false}}`, `{"features":{"apps":false,"code_mode":{"LIST":["user","sidecar"]}}}`},
		{`null`, `{"features":{"code_mode":true}}`, `{"features":{"code_mode":{"enabled":true,"LIST":["sidecar"]}}}`},
		{`true`, `{"features.code_mode":false}`, `{"features.code_mode":{"enabled":false,"LIST":["sidecar"]}}`},
		{`true`, `{}`, `{"features.code_mode.enabled":true,"features.code_mode.LIST":["sidecar"]}`},
		{`null`, `{"features":{},"features.code_mode.LIST":["own"]}`,
			`{"features":{"code_mode":{"LIST":["own","sidecar"]}},"features.code_mode.LIST":["own","sidecar"]}`},
		{list, `{"features":7}`, `{"features":7}`},
	} {
		r := start(t, "deploy")
		r.userConfig = `{"features":{"code_mode":` + c.user + `}}`
		for _, method := range []string{methodThreadStart, methodThreadResume, methodThreadFork} {
			got := r.request(method, `{"threadId":"T","config":`+strings.ReplaceAll(c.client, "LIST", keyDirectOnly)+`}`)
			same(t, got.at("params", "config"), strings.ReplaceAll(c.want, "LIST", keyDirectOnly))
			if (got.at("params", "dynamicTools") != "") != (method == methodThreadStart) {
				t.Fatalf("got %s", got)
			}
		}
	}
}

func TestConfigIsReadForTheThreadsFolderAndOrderHolds(t *testing.T) {
	r := start(t, "deploy")
	r.client.send(`{"id":1,"method":"thread/resume","params":{"threadId":"T"}}` + "\n" + `{"method":"after"}`)
	r.codex.reply(r.codex.expect(methodThreadRead), `{"thread":{"id":"T","cwd":"/stored"}}`)
	read := r.codex.expect(methodConfigRead)
	same(t, read.at("params"), `{"cwd":"/stored"}`)
	r.codex.refuse(read)
	same(t, r.codex.expect(methodThreadResume).at("params", "config", dottedDirectOnly), `["sidecar"]`)
	r.codex.expect("after")
	holds(t, r.log.String(), "cannot read Codex's config")
	r.quiet()
}

func TestUnansweredLookUpIsGivenUp(t *testing.T) {
	r := newWorld(t).start(Options{timeout: time.Millisecond}, "deploy")
	r.client.send(`{"id":1,"method":"thread/start"}`)
	read := r.codex.expect(methodConfigRead)
	r.codex.expect(methodThreadStart)
	r.codex.reply(read, `{}`)
	r.quiet()
}

func TestDeclarationsTakeTheClientsForm(t *testing.T) {
	const schema = `"inputSchema":{"type":"object"}`
	r := start(t, "echo", "deploy")
	flat := r.request(methodThreadStart, `{"dynamicTools":[{"name":"own"}]}`).at("params", "dynamicTools")
	same(t, flat.at("0"), `{"name":"own"}`)
	same(t, flat.at("2"), `{"name":"echo","description":"The echo tool.",`+schema+`}`)
	same(t, flat.at("5"), `{"namespace":"sidecar","name":"deploy","description":"The deploy tool.",`+schema+`}`)
	got := r.request(methodThreadStart, `{"dynamicTools":[{"type":"namespace","name":"ui","tools":[{"name":"echo"}]}]}`).at("params", "dynamicTools")
	same(t, got.at("2"), `{"type":"function","name":"echo","description":"The echo tool.",`+schema+`}`)
	same(t, got.at("4", "tools", "1", "name"), `"deploy"`)
}

func TestClientsNameWinsThroughResumeAndFork(t *testing.T) {
	for _, c := range []struct {
		ours     []string
		declared string
		theirs   string
	}{
		{[]string{"echo", "where"}, `{"type":"function","name":"echo"}`, "echo"},
		{[]string{"echo"}, `{"name":"echo"}`, "echo"},
		{[]string{"deploy", "where"}, `{"type":"function","name":"deploy"}`, "deploy"},
		{[]string{"deploy", "where"}, `{"type":"namespace","name":"sidecar","tools":[{"name":"own"}]}`, "sidecar.own"},
	} {
		w := newWorld(t)
		r := w.start(Options{}, c.ours...)
		got := r.exchange(methodThreadStart, `{"dynamicTools":[`+c.declared+`]}`, opened("T"))
		lostNamespace := c.theirs == "sidecar.own"
		if strings.Contains(string(got), "The "+c.ours[0]) || lostNamespace && got.at("params", "config") != "" {
			t.Fatalf("got %s", got)
		}
		check := func(thread string, id int) {
			t.Helper()
			r.callIn(thread, "U", id, c.theirs, `{}`)
			r.client.reply(r.client.expect(protocol.MethodToolCall), `{"errorMessage":"the client's","success":false}`)
			holds(t, r.result(id, false), "the client's")
			if len(c.ours) > 1 {
				r.callIn(thread, "U", id+1, "where", `{}`)
				r.result(id+1, true)
			}
		}
		check("T", 1)
		holds(t, r.log.String(), "take the place of: "+c.ours[0])
		for range 2 {
			r.crash()
			r = w.start(Options{}, c.ours...).resume()
			check("T", 1)
		}
		r.exchange(methodThreadFork, `{"threadId":"T"}`, opened("F"))
		check("F", 3)
	}
}

func TestToolThatWentIsFailedAndNewOneIsNotClaimed(t *testing.T) {
	w := newWorld(t)
	r := w.start(Options{}, "echo", "deploy")
	r.exchange(methodThreadStart, `{"dynamicTools":[{"name":"where"}]}`, opened("T"))
	for range 2 {
		r.crash()
		r = w.start(Options{}, "where").resume()
		for id, tool := range []string{"echo", "sidecar.deploy"} {
			r.call(id, tool, `{}`)
			holds(t, r.result(id, false), "no longer available")
		}
		r.call(2, "where", `{}`)
		r.client.expect(protocol.MethodToolCall)
	}
}

func TestThreadWithNoRecord(t *testing.T) {
	r := start(t, "echo", "deploy").resume()
	r.call(1, "echo", `{}`)
	r.client.expect(protocol.MethodToolCall)
	r.call(2, "sidecar.deploy", `{}`)
	r.client.expect(methodUserInput)

	r = newWorld(t).start(Options{terminal: true}, "echo").resume()
	r.call(1, "echo", `{}`)
	r.result(1, true)
	r.call(2, "codex_tui.own", `{}`)
	r.client.expect(protocol.MethodToolCall)
}

func TestTerminalIsShownWarnings(t *testing.T) {
	w := newWorld(t)
	w.start(Options{}, "echo", "where").begin().crash()
	r := w.start(Options{terminal: true}, "where").resume()
	holds(t, r.client.expect(methodWarning), "echo was removed")
}

func TestResumeUnderAnotherAgentIsWarnedOf(t *testing.T) {
	w := newWorld(t)
	r := w.start(Options{}, "deploy").begin()
	r.call(1, "sidecar.deploy", `{}`)
	r.client.expect(methodUserInput)
	r.crash()
	w.agent = "other"
	r = w.start(Options{terminal: true}, "deploy").resume()
	holds(t, r.client.expect(methodWarning), "unfinished calls under --agent")
}

func TestInstructionsJoinTheClientsContext(t *testing.T) {
	r := start(t, "deploy")
	if got := r.exchange(methodThreadStart, `{"developerInstructions":"own"}`, opened("T")); got.text("params", "developerInstructions") != "own" {
		t.Fatalf("got %s", got)
	}
	ours := fmt.Sprintf(`"toolsidecar":{"kind":"application","value":%q}`, r.rt.Declaration().Instructions)
	r.codex.refuse(r.request(methodTurnStart, `{"threadId":"T"}`))
	r.client.next()
	for _, c := range []struct{ method, sent, want string }{
		{methodTurnStart, `null`, `{` + ours + `}`},
		{methodTurnStart, `{"own":{"kind":"untrusted","value":"v"}}`, `{"own":{"kind":"untrusted","value":"v"},` + ours + `}`},
		{methodTurnStart, `null`, `null`}, // a map would drop the client's entry
		{methodTurnSteer, `{}`, `{` + ours + `}`},
		{methodTurnSteer, `{"toolsidecar":1}`, `{"toolsidecar":1}`},
	} {
		same(t, r.exchange(c.method, `{"threadId":"T","additionalContext":`+c.sent+`}`, `{}`).at("params", "additionalContext"), c.want)
	}
}

func TestTitleThreadIsLeftAlone(t *testing.T) {
	r := start(t, "echo", "deploy")
	same(t, r.exchange(methodThreadStart, `{"threadSource":"thread_title"}`, opened("T")).at("params"), `{"threadSource":"thread_title"}`)
	same(t, r.exchange(methodTurnStart, `{"threadId":"T"}`, `{}`).at("params"), `{"threadId":"T"}`)
}

func TestCallsFollowTheFolder(t *testing.T) {
	r := start(t, "where").begin()
	id := 0
	runsIn := func(name string) {
		t.Helper()
		id++
		if r.call(id, "where", `{}`); r.result(id, true) != folder(name) {
			t.Fatalf("the call did not run in %s", name)
		}
	}
	runsIn("a")
	r.exchange(methodTurnStart, fmt.Sprintf(`{"threadId":"T","cwd":%q}`, folder("b")), `{}`)
	runsIn("b")
	r.codex.refuse(r.request(methodTurnStart, fmt.Sprintf(`{"threadId":"T","cwd":%q}`, folder("refused"))))
	r.client.next()
	runsIn("b")
	r.notify(fmt.Sprintf(`{"method":"thread/settings/updated","params":{"threadId":"T","threadSettings":{"cwd":%q}}}`, folder("c")))
	r.exchange(methodSettingsUpdate, `{"threadId":"T","cwd":"c"}`, `{}`)
	runsIn("c")
}

func TestSubAgentInheritsToolsAndHasItsOwnFolder(t *testing.T) {
	r := start(t, "where", "echo")
	r.exchange(methodThreadStart, `{"dynamicTools":[{"name":"echo"}]}`, opened("T"))
	r.callIn("grandchild", "V", 1, "where", `{}`)
	r.callIn("grandchild", "V", 2, "echo", `{}`)
	for _, link := range [][2]string{{"grandchild", "child"}, {"child", "T"}} {
		read := r.codex.expect(methodThreadRead)
		same(t, read.at("params", "threadId"), `"`+link[0]+`"`)
		r.codex.reply(read, fmt.Sprintf(`{"thread":{"id":%q,"parentThreadId":%q,"cwd":%q}}`, link[0], link[1], folder(link[0])))
	}
	if got := r.result(1, true); got != folder("grandchild") {
		t.Fatalf("it ran in %s", got)
	}
	same(t, r.client.expect(protocol.MethodToolCall).at("id"), "2")
	r.quiet()
}

func TestCallGivenUpDuringLookUpNeverRuns(t *testing.T) {
	r := start(t, "push")
	r.call(1, "push", `{}`)
	read := r.codex.expect(methodThreadRead)
	r.notify(itemCompleted(1, "failed"))
	r.call(2, "push", `{"second":true}`)
	r.codex.refuse(read)
	holds(t, r.result(2, true), "deploy 1")
	r.quiet()
}

func TestClientsCallGivenUpDuringLookUpIsNotPassedOnLate(t *testing.T) {
	r := start(t, "echo")
	r.exchange(methodThreadStart, `{}`, opened("other"))
	r.exchange(methodThreadStart, `{"dynamicTools":[{"name":"echo"}]}`, opened("parent"))
	r.call(1, "echo", `{}`)
	read := r.codex.expect(methodThreadRead)
	r.notify(itemCompleted(1, "failed"))
	r.call(2, "echo", `{}`)
	r.codex.reply(read, `{"thread":{"id":"T","parentThreadId":"parent"}}`)
	same(t, r.client.expect(protocol.MethodToolCall).at("id"), "2")
	r.quiet()
}

// changing adds a toolset whose tools come from the test.
func (w *world) changing() chan<- []*dyntools.Tool {
	updates := make(chan []*dyntools.Tool)
	w.toolsets = append(w.toolsets, dyntools.Toolset{
		Name: "changing",
		Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(ctx context.Context, update func([]*dyntools.Tool)) {
			for {
				select {
				case tools := <-updates:
					update(tools)
				case <-ctx.Done():
					return
				}
			}
		},
	})
	return updates
}

func TestToolsetThatIsStartingHoldsUpNeitherFramesNorTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.changing()
		r := w.start(Options{})
		r.exchange("initialize", `{}`, `{}`)
		r.client.send(`{"id":9,"method":"thread/start"}`)
		synctest.Wait()
		r.notify(`{"method":"mark"}`)
	})
}

func TestToolsetThatStartsAgainHoldsUpNoTurn(t *testing.T) {
	w := newWorld(t)
	updates := w.changing()
	var stale atomic.Bool
	w.toolsets[0].Stale = stale.Load
	go func() { updates <- nil }()
	r := w.start(Options{}, "deploy").begin()
	stale.Store(true)
	holds(t, r.exchange(methodTurnStart, `{"threadId":"T"}`, `{}`), contextKey)
}

func TestSubAgentHasToolThatCameLateAndWent(t *testing.T) {
	w := newWorld(t)
	updates := w.changing()
	set := func(tools ...*dyntools.Tool) {
		updates <- tools
		updates <- tools // taken once the first is in force
	}
	go func() { updates <- nil }()
	r := w.start(Options{})
	r.exchange(methodThreadStart, `{}`, opened("first"))
	set(w.tools["echo"])
	r.begin()
	set()
	r.callIn("child", "V", 1, "echo", `{}`)
	r.codex.reply(r.codex.expect(methodThreadRead), `{"thread":{"id":"child","parentThreadId":"T"}}`)
	holds(t, r.result(1, false), "no longer available")
}
