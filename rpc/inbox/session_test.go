package inbox

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestLinksWorkOnceAndExpire(t *testing.T) {
	now := time.Now()
	s := &sessions{user: "user", now: func() time.Time { return now }}
	first := must(s.invite(" on  call "))
	second := must(s.invite(""))
	if _, ok := s.use(first); ok {
		t.Error("a link's code is taken for a token")
	}
	token, _ := s.signIn(first)
	if name, _ := s.use(token); name != "on call" {
		t.Errorf("the session's name is %q", name)
	}
	refused := func(what, code string) {
		if _, ok := s.signIn(code); ok {
			t.Errorf("%s signs in", what)
		}
	}
	refused("a used code", first)
	refused("no code", "")
	refused("a token", token)
	now = now.Add(LinkLife)
	refused("an old code", second)
	for range 2 {
		if _, ok := s.use(token); !ok {
			t.Error("a session in use has ended")
		}
		now = now.Add(sessionLife - time.Second)
	}
	now = now.Add(time.Second)
	if _, ok := s.use(token); ok {
		t.Error("an idle session goes on")
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	s := &sessions{now: time.Now}
	for _, name := range []string{"a\x1b[2J", "a\u202eb", "\xff", strings.Repeat("x", maxName+1)} {
		if _, err := s.invite(name); err == nil {
			t.Errorf("%q is taken", name)
		}
	}
}

func TestNothingWithoutASession(t *testing.T) {
	r := newRig(t)
	id := r.ask("deploy", `{"service":"billing"}`).ID
	gone := r.signIn("")
	gone.post("/sign-out", "", http.StatusOK)
	for _, p := range []person{{rig: r}, {rig: r, token: "guess"}, gone} {
		for _, path := range []string{
			"/", "/questions/" + id, "/jobs", "/jobs/x", "/jobs/x/output", "/journal", "/journal/" + id, "/approvals",
		} {
			lacks(t, p.get(path, http.StatusUnauthorized), "billing")
		}
		for _, path := range []string{
			"/questions/" + id + "/answer", "/questions/" + id + "/editor", "/journal/" + id + "/cancel",
			"/jobs/x/stop", "/approvals/x/revoke", "/name", "/sign-in",
		} {
			p.post(path, "intent=approve", http.StatusUnauthorized)
		}
	}
	has(t, r.signIn("").get("/", http.StatusOK), "billing", ">Approve<")
}
