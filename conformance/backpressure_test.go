//go:build unix

package conformance

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A host that stops reading makes the sidecar stop reading too, for as long as
// it takes. No call is refused for it, and no reply is lost.
func TestHostStopsReading(t *testing.T) {
	t.Parallel()
	const calls = 2000
	c := serve(t, newWorkspace(t, "limits.queued_calls = 16\n"))
	c.send("up", "status", nil)
	c.expect(`{"id":"up"}`)

	padding := strings.Repeat("x", 4096)
	var sent atomic.Int64
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range calls {
			if err := c.Send(i, "item/tool/call", callParams("t", "u", fmt.Sprint(i), "echo", object{"text": fmt.Sprint(i, padding)})); err != nil {
				t.Error(err)
				return
			}
			sent.Add(1)
		}
	})

	// A pause sends no message. This outlasts the second after which a sidecar
	// whose stdout is writable would read on.
	check(t, c.Peek())
	time.Sleep(1500 * time.Millisecond)
	if n := sent.Load(); n > calls/2 {
		t.Errorf("%d calls were taken while no reply was read", n)
	}

	answered := map[string]bool{}
	for range calls {
		m := c.next()
		id := string(m.ID)
		if _, err := match(`{"result":{"contentItems":[{"text":"`+id+padding+`"}]}}`, m.Line); err != nil || answered[id] {
			t.Fatalf("a wrong or second reply: %.200s", m.Line)
		}
		answered[id] = true
	}
	c.finish()
}

func TestInterruptWhileHostDoesNotRead(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "")
	c := serve(t, dir)
	c.call("held", "t", "hold")
	c.expect(`{"method":"item/tool/progress"}`)
	c.send("large", "item/tool/call", callParams("other", "u", "large", "echo", object{"text": strings.Repeat("x", 512<<10)}))
	check(t, c.Peek())

	c.send("stop", "turn/interrupt", object{"threadId": "t", "turnId": "u"})
	check(t, awaitGone(filepath.Join(dir, "held")))

	c.expect(`{"id":"large","result":{"success":true}}`)
	c.expect(`{"id":"held","error":{"data":{"kind":"fenced"}}}`)
	c.expect(`{"id":"stop","result":{}}`)
	c.finish()
}
