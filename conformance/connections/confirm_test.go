//go:build unix

package connections

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// enterAsAgent makes a link and submits a key there, as a model with a shell could.
func (h *host) enterAsAgent(key string) (page string) {
	h.Helper()
	link := decode[struct{ URL string }](h.call("connections_create_handoff", `{"connection":"shop"}`)).URL
	response, err := http.PostForm(link, url.Values{"key": {key}})
	h.ok(err)
	defer func() { h.ok(response.Body.Close()) }()
	return string(must(io.ReadAll(response.Body)))
}

// Wherever the person's own key comes from, it needs no yes, and the agent's
// cannot take its place without one.
func TestKeyFromALinkNeedsConfirmingByDefault(t *testing.T) {
	sources := map[string]string{
		"environment": "from_env = 'MY_KEY'",
		"command":     "from_command = ['printenv', 'MY_KEY']",
		"connect":     "",
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.env = append(m.env, "MY_KEY="+marker)
			m.configure(inFile + shop + source)
			if source == "" {
				m.run(0, marker, "connect", "shop")
			}
			h := m.serve()
			m.has(h.call("orders", "{}"), "3 orders")

			page := h.enterAsAgent("the-agents-key")
			m.has(page, "One more step for shop")
			call := h.start("orders", "{}")
			question := h.notice("interaction/requested")
			m.has(question, `"kind":"approval"`, codeOn(page))
			m.run(0, "", "answer", decode[struct{ ID string }](question).ID, "--deny")
			m.has(h.text(call, false), "was not confirmed")
			m.has(h.call("orders", "{}"), "3 orders")
		})
	}
}

func TestKeyStoredWithoutApprovalGoesOnWorking(t *testing.T) {
	m := newMachine(t)
	m.configure(inFile + shop + "approval = false")
	h := m.serve()
	m.has(h.enterAsAgent(marker), "Key saved for shop")
	m.has(h.call("orders", "{}"), "3 orders")

	m.configure(inFile + shop)
	m.has(m.serve().call("orders", "{}"), "3 orders")
}

// Scripts can still call such a tool, and it can still be deferred.
func TestConfirmingDoesNotMoveAToolAmongThoseThatWait(t *testing.T) {
	m := newMachine(t)
	m.configure(inFile + shop)
	declared := m.serve().request("thread/declare", `{"threadId":"t"}`)
	m.has(declared, `"name":"orders"`)
	if _, inNamespace, _ := strings.Cut(declared, `"type":"namespace"`); strings.Contains(inNamespace, `"name":"orders"`) {
		t.Fatal(declared)
	}
}
