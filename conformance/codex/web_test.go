//go:build unix

package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/browser"
)

// hookForQuestions has each question's agent sent to the channel, by a notification to a webhook.
func (r *rig) hookForQuestions() <-chan string {
	agents := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var notification struct{ Data struct{ Agent string } }
		if err := json.NewDecoder(request.Body).Decode(&notification); err == nil {
			agents <- notification.Data.Agent
		}
	}))
	r.t.Cleanup(hook.Close)
	r.write("tools.toml", r.read("tools.toml")+fmt.Sprintf("\n[[notify]]\nurl = %q\non = [\"question\"]\n", hook.URL))
	return agents
}

func TestFiveAgentsAreAnsweredOnThePage(t *testing.T) {
	r := newRig(t, plain)
	chromium := browser.Start(t)
	notified := r.hookForQuestions()
	proxyOf := func(service string) *client { return r.proxy("--ask", "inbox", "--agent", "agent-"+service) }
	clients := map[string]*client{}
	threads := map[string]string{}
	for _, service := range []string{"api", "billing", "mail", "search", "store"} {
		clients[service] = proxyOf(service)
		threads[service] = clients[service].newThread()
		_, q := clients[service].turn(threads[service])
		q.reply(direct("call", "sidecar.deploy", fmt.Sprintf(`{"service":%q}`, service)))
		awaitValue(t, notified, func(agent string) bool { return agent == "agent-"+service })
	}
	clients["store"].crash()

	web := r.start(r.command(context.Background(), "toolsidecar", "web"))
	line := awaitValue(t, web.lines, func(line string) bool { return strings.Contains(line, "http") })
	_, link, _ := strings.Cut(line, ": ")
	page := chromium.Open("first", strings.TrimSpace(link))
	card := func(service string) browser.Tab { return page.Card("agent-" + service) }
	hears := func(service string, passages ...string) {
		t.Helper()
		q := r.model.next()
		contains(t, "what the model of "+service+" received", q.outputs(), passages...)
		clients[service].finish(q)
	}
	card("store").See("detached")
	page.Want("document.title", "(5) Questions · toolsidecar")

	card("store").Click("Edit")
	card("store").Fill("service", "store-canary")
	card("store").Click("Approve")
	card("store").See("when its thread is resumed")
	r.wantEffects()

	card("api").Click("Approve")
	hears("api", "deployed api")
	card("billing").Click("Edit")
	card("billing").Fill("service", "billing-canary")
	card("billing").Click("Approve")
	hears("billing", "changed its arguments", "deployed billing-canary")
	card("mail").Fill("Reason", "not during the sale")
	card("mail").Click("Deny")
	hears("mail", "not approved", "not during the sale")
	card("search").Click("Approve")
	hears("search", "deployed search")

	clients["store"] = proxyOf("store")
	clients["store"].resume(threads["store"])
	hears("store", "changed its arguments", "deployed store-canary")
	page.Follow("Journal")
	page.See("Edited and approved by", "Denied by")
	r.wantEffects("api", "billing-canary", "search", "store-canary")
}

// awaitValue returns the first value from a channel that matches.
func awaitValue(t *testing.T, values <-chan string, match func(string) bool) string {
	t.Helper()
	var others []string
	for deadline := time.After(patience); ; {
		select {
		case value, open := <-values:
			if match(value) {
				return value
			}
			others = append(others, value)
			if !open {
				t.Fatalf("only %q came", others)
			}
		case <-deadline:
			t.Fatalf("only %q came", others)
		}
	}
}
