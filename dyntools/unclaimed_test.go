package dyntools_test

// A plain call with effects is looked up in the store only as it starts. These tests
// have it end before that, while the store holds the same call.

import (
	"encoding/json"
	"errors"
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

func TestOutcomeOfACallThatIsStoppedBeforeItsLookupIsRecalled(t *testing.T) {
	checking, checked := make(chan none), make(chan none)
	slow := dyntools.Vet(func(json.RawMessage) error {
		close(checking)
		<-checked
		return nil
	})
	h := newHost(t, undeliveredCount(t), tool("count", counter(), slow))
	request := h.send("t/1/a", "count", "{}")
	receive(t, checking)
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"})) // It takes the outcome over, for the live call.
	h.journal()
	request.Cancel()
	close(checked)
	is(t, next[reply](h).err, protocol.Fenced)
	wait(t, h.Recall("t"))
	equal(t, len(h.events), 1)
	equal(t, next[protocol.Completed](h).CallID, "a")
}
