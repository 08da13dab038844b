//go:build unix

package codex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// lineLimit is the proxy's default.
const lineLimit = 64 << 20

func TestThreadWithManyImagesIsResumed(t *testing.T) {
	r := newRig(t, plain)
	api := r.serveImages()
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	for batch := range 2 {
		api.Next(standin.Send(standin.LargeBatch()[:7]...))
		arguments := fmt.Sprintf(`{"prompt":"cats %d","count":7}`, batch)
		q = r.model.then(q, direct(fmt.Sprint("batch", batch), "generate_image", arguments))
	}
	q.reply(say("Here are the cats."))
	c.awaitTurn("completed")
	c.quit()

	c = r.proxy()
	if size := len(c.request("thread/resume", object{"threadId": thread})); size <= lineLimit {
		t.Fatalf("the reply has %d bytes, too few to test the limit", size)
	}
	_, q = c.turn(thread)
	q = r.model.then(q, direct("invalid", "generate_image", `{}`))
	contains(t, "the sidecar's reply", q.output("invalid"), "prompt")
	q.reply(say("Here are the cats."))
	c.awaitTurn("completed")
	c.quit()

	u := r.terminal("resume", thread)
	u.await("Here are the cats.")
	u.awaitReady()
}

func TestLineLimitSparesWhatCodexSays(t *testing.T) {
	r := newRig(t, plain)
	r.write("tools.toml", "limits.line = 4096\n"+r.read("tools.toml"))
	long := strings.Repeat("word ", 2000)
	c := r.proxy()
	thread := c.newThread()
	_, q := c.turn(thread)
	q = r.model.then(q, direct("long", "greet", fmt.Sprintf(`{"name":%q}`, long)))
	contains(t, "the result of a call over the limit", q.output("long"), "limit of 4096 bytes")
	q.reply(say(long))
	c.await("item/completed", "agentMessage", long)
	c.awaitTurn("completed")
	stored := c.request("thread/read", object{"threadId": thread, "includeTurns": true})
	contains(t, "the thread", string(stored), long)
}
