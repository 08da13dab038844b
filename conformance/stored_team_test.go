//go:build unix

package conformance

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// A sample that has a team.toml also holds, for the agent "team", an approval that is remembered for
// one value, a call that a rule denied, a cancelled call, an edit that has not run, and their notifications.

// serveTeam has the notifications go through a proxy.
func (s sample) serveTeam(proxy string) sample {
	cmd := s.command("serve", "--config", "team.toml", "--agent", "team")
	cmd.Env = append(slices.Clip(cmd.Env), "HTTP_PROXY="+proxy, "NO_PROXY=", "no_proxy=")
	var err error
	s.Process, err = sidecar.Start(cmd)
	check(s.t, err)
	s.t.Cleanup(s.Close)
	return s
}

func (s sample) ship(id, env string) {
	s.send(id, "item/tool/call", callParams("t", "u", id, "ship", object{"env": env}))
}

func (s sample) storeTeamWork() {
	s = s.serveTeam("http://127.0.0.1:1")
	s.request("thread/declare", object{"threadId": "t", "cwd": "/usr"})
	s.ship("remembered", "test")
	s.request("interaction/resolve", object{"id": s.until(asksFor)["ID"], "action": "submit", "remember": true})
	s.until(`{"id":"remembered"}`)
	s.ship("denied", "moon")
	s.reply("denied")
	s.request("call/list", nil)
	s.ship("cancelled", "staging")
	s.request("call/cancel", object{"id": s.until(asksFor)["ID"], "by": "ops"})
	s.reply("cancelled")
	s.ship("edited", "production")
	question := s.until(asksFor)["ID"]
	s.Close()
	s.run("", "answer", question, "--arguments", `{"env":"staging"}`)
}

func TestStoredDecisionsHold(t *testing.T) {
	t.Parallel()
	configs, err := filepath.Glob("testdata/stored/*/team.toml")
	if len(configs) == 0 {
		t.Fatalf("there is no sample (%v)", err)
	}
	for _, config := range configs {
		folder := filepath.Dir(config)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			notified := make(chan string, 9)
			hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				captured, _ := match(`{"type":"question","data":{"callId":"?CALL"}}`, string(body))
				notified <- captured["CALL"]
			}))
			defer hook.Close()
			s := openSample(t, folder, "http://127.0.0.1:1").serveTeam(hook.URL)
			s.checkDecisions()
			var calls []string
			for len(calls) < 4 {
				select {
				case call := <-notified:
					calls = append(calls, call)
				case <-time.After(sidecar.Patience):
					t.Fatalf("only %q were notified", calls)
				}
			}
			if slices.Sort(calls); !slices.Equal(calls, []string{"cancelled", "edited", "other", "remembered"}) {
				t.Errorf("the notifications were of %q", calls)
			}
		})
	}
}

func (s sample) checkDecisions() {
	s.send(1, "call/list", nil)
	s.expect(`{"result":{"calls":[{"approvedBy":"host"},{"ruling":{"verdict":"deny"}},{"cancelledBy":"ops"},{"state":"ready"}]}}`)
	s.ship("edited", "production")
	s.expect(`{"result":{"contentItems":[{"text":"~changed its arguments"},{"text":"shipped staging"}]}}`)
	s.ship("again", "test")
	s.expect(`{"result":{"contentItems":[{"text":"shipped test"}]}}`)
	s.ship("other", "production")
	s.expect(asksFor)
}
