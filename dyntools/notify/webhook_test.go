package notify

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const testSecret = "whsec_dGhlIGtleSBvZiB0aGVzZSB0ZXN0cw=="

// post sends a notification that is long past to a handler, at a path that is a secret.
func post(t *testing.T, config WebhookConfig, handler http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	config.URL = server.URL + "/hidden?token=hidden"
	target, err := Webhook(config)
	if err != nil {
		t.Fatal(err)
	}
	return target.Send(t.Context(), protocol.Notification{ID: "msg_1", Type: protocol.TopicJob})
}

func TestEachFormatIsSignedAtTheTimeOfTheTry(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhook(testSecret)
	if err != nil {
		t.Fatal(err)
	}
	for _, format := range []Format{JSON, Slack} {
		err := post(t, WebhookConfig{Secret: testSecret, Format: format}, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if err := verifier.Verify(body, r.Header); err != nil {
				t.Error(err)
			}
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestWithNoSecretOnlyTheSignatureIsLeftOut(t *testing.T) {
	err := post(t, WebhookConfig{}, func(_ http.ResponseWriter, r *http.Request) {
		h := r.Header
		if h.Get("webhook-id") != "msg_1" || h.Get("webhook-timestamp") == "" || h.Get("webhook-signature") != "" {
			t.Errorf("the headers are %v", h)
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailureDoesNotQuoteTheAddress(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.RequestURI, http.StatusNotFound)
		},
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
			}
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"exceeded": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Long", strings.Repeat("x", 2*headerLimit))
		},
		"malformed": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			_ = conn.Close()
		},
	} {
		got := fmt.Sprint(post(t, WebhookConfig{}, handler))
		if !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}

func TestAReplyWhoseBodyNeverEndsHasArrived(t *testing.T) {
	err := post(t, WebhookConfig{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	if err != nil {
		t.Error(err)
	}
}
