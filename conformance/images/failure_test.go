//go:build unix

package images

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

func drop(http.ResponseWriter, standin.Request) { panic(http.ErrAbortHandler) }

func streaming(last string) standin.Answer {
	return func(w http.ResponseWriter, r standin.Request) {
		standin.Partials(w, r)
		fmt.Fprint(w, last)
	}
}

func withHeader(name, value string, answer standin.Answer) standin.Answer {
	return func(w http.ResponseWriter, r standin.Request) {
		w.Header().Set(name, value)
		answer(w, r)
	}
}

// Each failure follows a success, so that a connection is there to be reused.
func TestAFailureLeavesOnePost(t *testing.T) {
	const unknown, failed = "unknown", "failed"
	for name, c := range map[string]struct {
		answer      standin.Answer
		state, says string
	}{
		"500":              {standin.Fail(500, "server_error", "It broke on "+configuredKey), unknown, "answered 500 (It broke on [masked])"},
		"dropped":          {drop, unknown, "connection to the Images API was lost"},
		"dropped later":    {func(w http.ResponseWriter, r standin.Request) { standin.Partials(w, r); drop(w, r) }, unknown, "broke off before its final event"},
		"no final event":   {streaming("data: [DONE]\n\n"), unknown, "no final event"},
		"error event":      {streaming("event: error\ndata: {\"message\":\"Overloaded\"}\n\n"), unknown, "Overloaded"},
		"bad image":        {standin.Send([]byte("<html>")), unknown, "bad image: its content is not png"},
		"bad base64":       {streaming(`data: {"type":"image_generation.completed","b64_json":"!"}`), unknown, "not valid base64"},
		"no JSON":          {func(w http.ResponseWriter, _ standin.Request) { fmt.Fprint(w, "<html>") }, unknown, "malformed"},
		"moderation":       {standin.Fail(400, "moderation_blocked", "Rejected."), failed, "moderation blocked"},
		"moderation event": {streaming(`data: {"type":"error","error":{"code":"moderation_blocked"}}`), failed, "moderation blocked"},
		"quota":            {standin.Fail(429, "insufficient_quota", "No credit."), failed, "check their plan and billing"},
		"rate limit":       {withHeader("Retry-After", "17", standin.Fail(429, "rate_limit_exceeded", "Slow down.")), failed, "Wait 17 seconds"},
		"redirect":         {withHeader("Location", "/v1/images/generations", standin.Fail(307, "", "")), failed, "redirect"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "")
			h := m.open()
			h.make(generate, `{"prompt":"first","count":2}`)
			m.api.Next(c.answer)
			text := h.failure("t/a", generate, cat)
			m.has(text, c.says)
			m.same(strings.Contains(text, "may have been billed"), c.state == unknown)
			m.same(h.lastState(), c.state)
			m.same(h.failure("t/a", generate, cat), text)
			h.Close()
			m.same(m.open().failure("t/a", generate, cat), text)
			m.posts(2)
		})
	}
}

// hang has the next request wait until its client has gone.
func (m *machine) hang() (arrived, aborted chan struct{}) {
	arrived, aborted = make(chan struct{}), make(chan struct{})
	m.api.Next(func(_ http.ResponseWriter, r standin.Request) {
		close(arrived)
		<-r.Gone
		close(aborted)
	})
	return arrived, aborted
}

func TestKillLeavesOnePost(t *testing.T) {
	m := newMachine(t, "")
	arrived, _ := m.hang()
	h := m.open()
	h.start("t/a", generate, cat)
	<-arrived
	h.Close() // SIGKILL

	h = m.serve()
	m.has(h.failure("t/retry", generate, cat), "an earlier call")
	m.has(h.failure("t/a", generate, cat), "outcome is unknown")
	m.posts(1)
}

func TestInterruptAbortsTheRequest(t *testing.T) {
	m := newMachine(t, "")
	arrived, aborted := m.hang()
	h := m.open()
	call := h.start("t/a", generate, cat)
	<-arrived
	h.request("turn/interrupt", object{"threadId": "t", "turnId": "u"})
	<-aborted
	m.same(h.reply(call).Kind(), "fenced")
	m.same(h.lastState(), "unknown")
	m.posts(1)
}

func TestTimeoutAbortsTheRequest(t *testing.T) {
	m := newMachine(t, "timeout = '2s'")
	_, aborted := m.hang()
	m.has(m.open().failure("t/a", generate, cat), "timed out", "outcome is unknown")
	<-aborted
	m.posts(1)
}

func TestUnreachableAPICostsNothing(t *testing.T) {
	// A TLS handshake fails on a plain server.
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	m := newMachine(t, fmt.Sprintf("base_url = 'https://%s'", plain.Listener.Addr()))
	h := m.open()
	m.has(h.failure("t/a", generate, cat), "Nothing was sent")
	m.same(h.lastState(), "failed")
}

func TestWholeImagesOfABrokenBatchAreKept(t *testing.T) {
	m := newMachine(t, "")
	m.api.Next(func(w http.ResponseWriter, r standin.Request) {
		whole := httptest.NewRecorder()
		standin.Send(png(1), []byte("junk"), png(3), png(4))(whole, r)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()-1000])
		_ = http.NewResponseController(w).Flush()
		drop(w, r)
	})
	got := m.open().make(generate, `{"prompt":"p","count":4}`)
	m.same(got.pictures, [][]byte{png(1), png(3)})
	m.has(fmt.Sprint(got.Notes), "Only 2 of 4", "bad image", "broke off")
	m.posts(1)
}
