package dyntools_test

import (
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// overheard is what a subscriber got. It goes into the host's queue, which shows the order.
type overheard struct {
	by string
	id string
}

func overhear(h *host, name string) (stop func()) {
	return h.Subscribe(dyntools.Events{Requested: func(i protocol.Interaction) { h.events <- overheard{name, i.ID} }})
}

func TestSubscribersHearAfterTheHostUntilTheyStop(t *testing.T) {
	h := newHost(t, dyntools.Options{}, tool("asker", asker, dyntools.Asks()))
	stopFirst := overhear(h, "first")
	stopSecond := overhear(h, "second")
	ask := func(place string, subscribers ...string) {
		h.send(place, "asker", "{}")
		i := next[protocol.Interaction](h)
		for _, name := range subscribers {
			equal(t, next[overheard](h), overheard{name, i.ID})
		}
		h.answer(i.ID, protocol.Submit, `"this"`)
		next[reply](h).succeeds(t, "this")
	}
	ask("t/1/a", "first", "second")
	stopFirst()
	stopFirst() // It takes no other with it.
	ask("t/1/b", "second")
	stopSecond()
	ask("t/1/c")
	h.idle()
}

func TestOnlyTheFirstListenerGetsAReceipt(t *testing.T) {
	deploy := tool("deploy", counter(), dyntools.Approval())
	options, i := left(t, deploy)
	h := newHost(t, options, deploy)
	completed := func(_ protocol.Completed, receipt dyntools.Receipt) { h.events <- receipt }
	h.Subscribe(dyntools.Events{Completed: completed})
	h.answer(i.ID, protocol.Submit, "")
	equal(t, next[protocol.Completed](h).Result.Text(), "run 1")
	equal(t, next[dyntools.Receipt](h).Needed(), false)
	h.idle()
}
