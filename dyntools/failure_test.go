package dyntools_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func failing(text string) func(context.Context, *dyntools.Call) (string, error) {
	return func(context.Context, *dyntools.Call) (string, error) { return "", errors.New(text) }
}

func TestJournalHasFailuresThatAreNotStored(t *testing.T) {
	secrets := &dyntools.Secrets{}
	secrets.Add("hunter2-hunter2")
	options := dyntools.Options{State: statePath(t), Secrets: secrets}
	h := newHost(t, options, tool("fine", mirror, dyntools.ReadOnly()), shipper(nil, refusesTheMoon()),
		tool("look", failing("start "+strings.Repeat("é", 9000)+" end"), dyntools.ReadOnly()))
	h.call("t/1/fine", "fine", "{}").succeeds(t, "{}")
	h.call("t/1/failed", "look", `{"key":"hunter2-hunter2"}`)
	h.call("t/1/large", "look", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 5000)))
	h.call("t/1/rejected", "ship", `{"to":"moon"}`)
	h.call("t/1/invalid", "ship", `{"to":"moon","x":1}`)
	h.call("t/1/broken", "fine", `{"a":1,"a":2}`)
	h.call("t/1/absent", "absent", `{}`)
	is(t, h.Close(), nil)

	var rows []string
	for _, call := range wait(t, newHost(t, options).Calls(protocol.CallListParams{})).Calls {
		rows = append(rows, fmt.Sprintf("%s %s %s %s", call.CallID, call.Tool, call.Arguments, call.ArgumentsOmitted))
		equal(t, call.State, protocol.CallFailed)
		if text := call.Result.Text(); call.Tool == "look" {
			contains(t, text, "start é", "é end")
			equal(t, len(text) < 2100, true)
		}
	}
	equal(t, strings.Join(rows, "\n"), `failed look {"key":"[masked]"} 
large look {} they have 5011 bytes
rejected ship {} the tool's guardrails have not passed them
invalid ship {} the tool's guardrails have not passed them
broken fine {} they are not valid JSON
absent (no such tool) {} `)
}

func TestFloodOfFailuresIsCountedInFewRows(t *testing.T) {
	const flood = 3000
	h := newHost(t, dyntools.Options{}, tool("noisy", failing("no"), dyntools.ReadOnly()), tool("rare", failing("no"), dyntools.ReadOnly()))
	for i := range flood {
		h.send(fmt.Sprint("t/1/", i), "noisy", "{}")
		if i == flood/2 {
			wait(t, h.Calls(protocol.CallListParams{}))
		}
	}
	for range flood {
		next[reply](h)
	}
	h.call("t/1/rare", "rare", "{}")
	all := protocol.CallListParams{ListParams: protocol.ListParams{Limit: protocol.MaxPage}}
	if rows := len(wait(t, h.Calls(all)).Calls); rows < 500 || rows > 520 {
		t.Fatalf("the journal has %d rows", rows)
	}
	totals := wait(t, h.CallTotals(all))
	equal(t, fmt.Sprint(totals[0].Failed, totals[1].Failed), fmt.Sprint(flood, 1))
}

func TestNotedFailureDoesNotQuoteWhatGuardrailsHaveNotPassed(t *testing.T) {
	const input = `{"type":"object","properties":{"to":{"type":"string","pattern":"^port"}}}`
	h := newHost(t, dyntools.Options{}, dyntools.NewTool("ship", "Ships.", []byte(input),
		func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Text("shipped"), nil }, refusesTheMoon()))
	h.call("t/1/a", "ship", `{"to":"moon"}`).fails(t, "moon")
	noted := wire(t, wait(t, h.Calls(protocol.CallListParams{})).Calls[0])
	contains(t, noted, "Invalid arguments")
	equal(t, strings.Contains(noted, "moon"), false)
}
