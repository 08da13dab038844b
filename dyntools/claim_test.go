package dyntools_test

// The work of a plain call with effects begins while the call is claimed. In these tests
// the store knows the call, or one that it repeats.

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// undeliveredCount returns a state in which t/1/a of the tool count has an outcome that no host has.
func undeliveredCount(t *testing.T) dyntools.Options {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, tool("count", counter()))
	h.Submit(params("t/1/a", "count", "{}"), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
		receipt.Undelivered()
		h.events <- none{}
	})
	next[none](h)
	is(t, h.Close(), nil)
	return options
}

func TestCallThatNoLongerFitsGetsItsStoredOutcome(t *testing.T) {
	stricter := dyntools.Func("count", "", func(context.Context, *dyntools.Call, order) (string, error) { return "", nil })
	h := newHost(t, undeliveredCount(t), stricter)
	h.call("t/1/a", "count", "{}").succeeds(t, "run 1")
	h.call("t/1/b", "count", "{}").fails(t, "Invalid arguments")
	equal(t, h.journal(), "a:completed b:failed")
	h.idle()
}

func TestStoredOutcomeIsSentAgainWhileTheStateIsLocked(t *testing.T) {
	options := dyntools.Options{State: statePath(t), LifecycleTimeout: 50 * time.Millisecond}
	h := newHost(t, options, tool("count", counter()))
	h.call("t/1/a", "count", "{}").succeeds(t, "run 1")
	h.idle()
	defer lock(t, options.State)()
	h.call("t/1/a", "count", "{}").succeeds(t, "run 1")
}

// A repeat is judged as of when it came. Its work races with the later message, so each case is tried often.
func TestLaterMessagesDoNotOvertakeARepeat(t *testing.T) {
	for name, later := range map[string]func(*host){
		"a declaration": func(h *host) { wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"})) },
		"a recall":      func(h *host) { wait(h, h.Recall("t")) },
		"another call":  func(h *host) { _, _ = h.Call(t.Context(), params("t/2/c", "other", "{}")) },
	} {
		t.Run(name, func(t *testing.T) {
			for range 10 {
				h := newHost(t, undeliveredCount(t), tool("count", counter()), tool("other", counter()))
				h.send("t/2/b", "count", "{}")
				later(h)
				contains(t, next[reply](h).Text(), "was not run again", "run 1")
				equal(t, strings.TrimSuffix(h.journal(), " c:completed"), "a:completed")
			}
		})
	}
}

// A read-only call skips its claim only while the store has nothing that it could repeat.
func TestRetryOfAReadOnlyCallIsNotAskedAgain(t *testing.T) {
	for name, asks := range map[string]dyntools.Option{"asks": dyntools.Asks(), "seldom asks": dyntools.SeldomAsks()} {
		t.Run(name, func(t *testing.T) {
			options := dyntools.Options{State: statePath(t)}
			ask := tool("ask", func(ctx context.Context, call *dyntools.Call) (string, error) {
				return call.AskText(ctx, "Which colour?")
			}, dyntools.ReadOnly(), asks)
			h := newHost(t, options, ask)
			h.Submit(params("t/1/a", "ask", "{}"), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
				receipt.Undelivered()
				h.events <- none{}
			})
			h.answer(next[protocol.Interaction](h).ID, protocol.Submit, `"teal"`)
			next[none](h)
			is(t, h.Close(), nil)

			h = newHost(t, options, ask)
			h.send("t/2/b", "ask", "{}")
			contains(t, next[reply](h).Text(), "teal")
		})
	}
}
