package notify

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const (
	secretKey = "dGhlIGtleSBvZiB0aGVzZSB0ZXN0cywgMzIgYnl0ZXM="
	secret    = "whsec_" + secretKey
	signed    = "[[notify]]\nurl = \"URL/hook\"\nsecret_env = \"SIGNING\"\n"
)

// endpoint hands each request to the test, and hangs until that answers it.
type endpoint struct {
	url      string
	requests chan *request
}

type request struct {
	notification
	path, body string
	header     http.Header
	status     chan int
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{requests: make(chan *request, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that was cut off fails where it is decoded.
		held := &request{path: r.URL.Path, body: string(body), header: r.Header, status: make(chan int, 1)}
		e.requests <- held
		select {
		case status := <-held.status:
			w.WriteHeader(status)
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

// next returns the next request, and leaves it unanswered.
func (m *machine) next() *request {
	m.Helper()
	select {
	case r := <-m.requests:
		r.notification = m.decode(r.body)
		return r
	case <-time.After(sidecar.Patience):
		m.Fatal("waited in vain for a notification")
		return nil
	}
}

func (m *machine) answer(status int) *request {
	m.Helper()
	r := m.next()
	r.status <- status
	return r
}

// accept takes the next notification, and checks its signature, topic and call.
func (m *machine) accept(topic, call string) *request {
	m.Helper()
	r := m.answer(http.StatusNoContent)
	m.verify(r, secret)
	m.equal(r.Type+" "+r.Data.CallID, topic+" "+call)
	return r
}

func (m *machine) verify(r *request, secret string) {
	m.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	m.must(err)
	m.must(verifier.Verify([]byte(r.body), r.header))
	m.equal(r.header.Get("webhook-id"), r.ID)
}

// nothingIsLeft checks that no other request has come, and that a new sidecar has none to send.
func (m *machine) nothingIsLeft() {
	m.Helper()
	m.serve().quit()
	if len(m.requests) > 0 {
		m.Fatalf("one more came: %s", m.next().body)
	}
}
