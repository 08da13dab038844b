//go:build unix

package images

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

func drop(http.ResponseWriter, standin.Request) { panic(http.ErrAbortHandler) }

func refuseModel(w http.ResponseWriter, _ standin.Request) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, `{"error":{"code":"invalid_value","param":"model","message":"No such model."}}`)
}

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
		"500":               {standin.Fail(500, "server_error", "It broke on "+configuredKey), unknown, "answered 500 (It broke on [masked])"},
		"dropped":           {drop, unknown, "connection to the Images API was lost"},
		"dropped later":     {func(w http.ResponseWriter, r standin.Request) { standin.Partials(w, r); drop(w, r) }, unknown, "broke off before its final event"},
		"no final event":    {streaming("data: [DONE]\n\n"), unknown, "no final event"},
		"error event":       {streaming("event: error\ndata: {\"message\":\"Overloaded\"}\n\n"), unknown, "Overloaded"},
		"bad image":         {standin.Send([]byte("<html>")), unknown, "bad image: its content is not png"},
		"bad base64":        {streaming(`data: {"type":"image_generation.completed","b64_json":"!"}`), unknown, "not valid base64"},
		"no JSON":           {func(w http.ResponseWriter, _ standin.Request) { fmt.Fprint(w, "{html}") }, unknown, "malformed"},
		"web page":          {func(w http.ResponseWriter, _ standin.Request) { fmt.Fprint(w, "<html>") }, unknown, "base URL may be wrong"},
		"moderation":        {standin.Fail(400, "moderation_blocked", "Rejected."), failed, "moderation blocked"},
		"moderation event":  {streaming(`data: {"type":"error","error":{"code":"moderation_blocked"}}`), failed, "moderation blocked"},
		"quota":             {standin.Fail(429, "insufficient_quota", "No credit."), failed, "check their plan and billing"},
		"spend limit":       {standin.Fail(429, "project_spend_limit_exceeded", "Limit."), failed, "check their plan and billing"},
		"rate limit":        {withHeader("Retry-After", "17", standin.Fail(429, "rate_limit_exceeded", "Slow down.")), failed, "Wait 17 seconds"},
		"moderation in 200": {standin.Fail(200, "moderation_blocked", "Rejected."), failed, "moderation blocked"},
		"error in 200":      {standin.Fail(200, "server_error", "Overloaded"), unknown, "failed while it worked (Overloaded)"},
		"payment":           {standin.Fail(402, "", "Add credit."), failed, "Tell the person"},
		"wrong address":     {standin.Fail(405, "", ""), failed, "the base URL"},
		"retired model":     {refuseModel, failed, "check the model"},
		"bad argument":      {standin.Fail(400, "invalid_value", "Bad size."), failed, "Correct the arguments"},
		"redirect":          {withHeader("Location", "/v1/images/generations", standin.Fail(307, "", "")), failed, "redirect"},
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
	m.has(h.failure("t/a", generate, cat), "outcome is unknown", "may have been billed")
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
	m.has(m.open().failure("t/a", generate, cat), "timed out", "outcome is unknown", "may have been billed")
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

func TestImagesThatCameBeforeTheTimeoutAreReturned(t *testing.T) {
	m := newMachine(t, "timeout = '2s'")
	m.api.Next(func(w http.ResponseWriter, r standin.Request) {
		whole := httptest.NewRecorder()
		standin.Send(png(1), png(2))(whole, r)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()-1000])
		_ = http.NewResponseController(w).Flush()
		<-r.Gone
	})
	h := m.open()
	for range 2 {
		got := h.unpack(h.result(h.start("t/a", generate, `{"prompt":"p","count":2,"persist_artifact":false}`)))
		m.same(got.pictures, [][]byte{png(1)})
		m.has(fmt.Sprint(got.Notes), "Only 1 of 2", "time was up")
	}
	m.posts(1)
}

func TestImagesOutliveAStateThatCannotBeWritten(t *testing.T) {
	m := newMachine(t, "")
	m.write("config.toml", append([]byte("lifecycle_timeout = '200ms'\n"), m.read("config.toml")...))
	h := m.open()
	db := must(sql.Open("sqlite", m.home+"/state.db?_txlock=immediate&_pragma=busy_timeout(30000)"))
	t.Cleanup(func() { m.ok(db.Close()) })
	locked := make(chan *sql.Tx, 1)
	m.api.Next(func(w http.ResponseWriter, r standin.Request) {
		locked <- must(db.Begin())
		standin.Succeed(w, r)
	})
	items := decode[callResult](h.result(h.start("t/a", generate, cat))).ContentItems
	m.ok((<-locked).Rollback())
	m.has(items[0].Text, "could not be recorded", "Do not make the call again")
	m.same(len(items), 3)
	m.has(items[1].Text, "could not be saved as an artifact")
	m.same(items[2].ImageURL, "data:image/png;base64,"+base64.StdEncoding.EncodeToString(png(1)))
	h.result(h.start("t/a", generate, cat))
	m.posts(1)
}

// OpenAI's client does not look at the type of a stream, so a gateway may get it wrong.
func TestMislabelledReplyGivesItsImage(t *testing.T) {
	m := newMachine(t, "")
	h := m.open()
	for arguments, label := range map[string]string{cat: "application/json", `{"prompt":"p","count":2}`: "text/event-stream"} {
		m.api.Next(func(w http.ResponseWriter, r standin.Request) {
			whole := httptest.NewRecorder()
			standin.Succeed(whole, r)
			w.Header().Set("Content-Type", label)
			_, _ = w.Write(whole.Body.Bytes())
		})
		m.same(h.make(generate, "%s", arguments).pictures[0], png(1))
	}
}
