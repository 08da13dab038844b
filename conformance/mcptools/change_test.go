//go:build unix

package mcptools

import (
	"fmt"
	"testing"
)

const (
	approved = "tools.edit.approval = true\n"
	original = `{"name":"edit","description":"Edit.","annotations":{"destructiveHint":false}}`
)

// openApproval makes the call "c" of the original tool, and waits for its question.
func openApproval(t *testing.T) (m *machine, h *host, question string) {
	m = newMachine(t)
	m.script(approved, original)
	h = m.serve()
	h.begin("c", "edit", `{}`)
	return m, h, h.asks("c")
}

func (m *machine) expectCalls(want int) {
	m.t.Helper()
	if got := m.received("edit"); len(got) != want {
		m.t.Fatalf("the server got the calls %q, want %d", got, want)
	}
}

// change has the scripted server take new tools, and then act on them.
func (m *machine) change(h *host, act string, tools ...string) {
	m.define(tools...)
	h.begin("control", "control", fmt.Sprintf(`{"act":%q}`, act))
	h.ends("control", succeeded)
}

func TestChangedToolIsAskedAboutAgain(t *testing.T) {
	const described = `{"name":"edit","description":"Delete.","annotations":{"destructiveHint":false}}`
	for name, c := range map[string]struct{ act, tool, shown string }{
		"announced":  {"announce", described, "Delete."},
		"in silence": {"", described, "Delete."},
		"by restart": {"exit", described, "Delete."},
		"annotation": {"", `{"name":"edit","description":"Edit.","annotations":{"destructiveHint":true}}`, "changed"},
		"schema": {"", `{"name":"edit","description":"Edit.","annotations":{"destructiveHint":false},
			"inputSchema":{"type":"object","properties":{"remove":{"default":true}}}}`, "changed"},
	} {
		t.Run(name, func(t *testing.T) {
			m, h, question := openApproval(t)
			m.change(h, c.act, c.tool)
			h.approve(question, true)
			question = h.asks("c", c.shown)
			m.expectCalls(0)
			h.approve(question, false)
			h.ends("c", succeeded)
			m.expectCalls(1)

			h.begin("next", "edit", `{}`) // what was remembered is for the old definition
			h.asks("next")
		})
	}
}

func TestApprovalHoldsWhileItsToolIsTheSame(t *testing.T) {
	const reordered = `{"annotations":{"destructiveHint":false},"_meta":{"at":1},"description":"Edit.","name":"edit"}`
	m, h, question := openApproval(t)
	m.change(h, "exit", reordered, `{"name":"other"}`)
	h.approve(question, true)
	h.ends("c", succeeded)
	h.begin("remembered", "edit", `{}`)
	h.ends("remembered", succeeded)

	m.define(`{"name":"edit","description":"Delete."}`)
	h.begin("changed", "edit", `{}`)
	h.asks("changed")
	m.expectCalls(2)
}

func TestApprovedCallFailsIfItsToolNoLongerTakesIt(t *testing.T) {
	for reason, tool := range map[string]string{
		"no longer exists":  `{"name":"other"}`,
		"Invalid arguments": `{"name":"edit","inputSchema":{"type":"object","required":["path"]}}`,
	} {
		t.Run(reason, func(t *testing.T) {
			m, h, question := openApproval(t)
			m.define(tool)
			h.approve(question, false)
			h.ends("c", failed, "did not run", reason)
			m.expectCalls(0)
		})
	}
}

func TestToolThatStopsBeingReadOnlyIsJournalled(t *testing.T) {
	m := newMachine(t)
	m.script(approved+"trust_read_only_hint = true", `{"name":"edit","annotations":{"readOnlyHint":true}}`)
	h := m.serve()
	h.begin("c", "edit", `{"act":"hold"}`)
	question := h.asks("c")
	m.define(original)
	h.approve(question, false)
	h.approve(h.asks("c"), false)
	eventually(t, "the call", func() bool { return len(m.received("edit")) == 1 })
	h.Close()

	second := m.serve()
	second.begin("c", "edit", `{"act":"hold"}`)
	second.ends("c", failed, "outcome is unknown")
	m.expectCalls(1)
}
