package dyntools_test

// The work of a plain call with effects begins while the call is claimed. In these tests
// the store knows the call, or one that it repeats.

import (
	"encoding/json"
	"errors"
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
	refuse := dyntools.Vet(func(json.RawMessage) error { return errors.New("it is too late") })
	h := newHost(t, undeliveredCount(t), tool("count", counter(), refuse))
	h.call("t/1/a", "count", "{}").succeeds(t, "run 1")
	h.call("t/1/b", "count", "{}").fails(t, "it is too late")
	equal(t, h.journal(), "a:completed")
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

// A repeat is judged as of when it came, however long its arguments take to check.
func TestLaterMessagesDoNotOvertakeARepeat(t *testing.T) {
	for name, later := range map[string]func(*host){
		"a declaration": func(h *host) { wait(h, h.Declare(protocol.DeclareParams{ThreadID: "t"})) },
		"a recall":      func(h *host) { wait(h, h.Recall("t")) },
		"another call":  func(h *host) { _, _ = h.Call(t.Context(), params("t/2/c", "other", "{}")) },
	} {
		t.Run(name, func(t *testing.T) {
			checked := make(chan none)
			slow := dyntools.Vet(func(json.RawMessage) error {
				<-checked
				return nil
			})
			h := newHost(t, undeliveredCount(t), tool("count", counter(), slow), tool("other", counter()))
			h.send("t/2/b", "count", "{}")
			later(h)
			h.journal()
			close(checked)
			got := next[reply](h)
			contains(t, got.Text(), "was not run again", "run 1")
			equal(t, strings.TrimSuffix(h.journal(), " c:completed"), "a:completed")
		})
	}
}
