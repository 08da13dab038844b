package protocol

import (
	"errors"
	"strings"
	"testing"
)

func TestCheckID(t *testing.T) {
	for _, id := range []string{"a", "two words", "état/1", strings.Repeat("x", MaxIDBytes)} {
		if err := CheckID("callId", id); err != nil {
			t.Errorf("%q: %v", id, err)
		}
	}
	for id, cause := range map[string]string{
		"": "empty", "\ta": "space", "a\n": "space", "a\u00a0": "space", strings.Repeat("x", MaxIDBytes+1): "longer than 1024",
	} {
		refused(t, CheckID("callId", id), "callId", cause)
	}
}

func TestParamsNameTheBadField(t *testing.T) {
	call := func(thread, turn, id, tool string, caller *Caller) error {
		return CallParams{ThreadID: thread, TurnID: turn, CallID: id, Tool: tool, Caller: caller}.Check()
	}
	deny := Answer{Action: Deny}
	if err := errors.Join(call("t", "u", "c", "echo", nil), call("t", "u", "c", "echo", &Caller{"program", "p"}),
		ResolveParams{ID: "i", Answer: deny}.Check(), ResolveParams{ThreadID: "t", CallID: "c", Answer: deny}.Check(),
		CallListParams{State: CallUnknown}.Check()); err != nil {
		t.Error(err)
	}
	refused(t, call("", "u", "c", "echo", nil), "threadId")
	refused(t, call("t", "", "c", "echo", nil), "turnId")
	refused(t, call("t", "u", "", "echo", nil), "callId")
	refused(t, call("t", "u", "c", "", nil), "tool")
	refused(t, call("t", "u", "c", "echo", &Caller{Type: "robot"}), "caller.type", "robot")
	refused(t, call("t", "u", "c", "echo", &Caller{Type: "program"}), "caller.callerId")
	refused(t, ResolveParams{ThreadID: "t", Answer: deny}.Check(), "callId")
	refused(t, ResolveParams{ID: "i"}.Check(), "action")
	refused(t, CallListParams{State: "paused"}.Check(), "state", "paused")
	refused(t, CallListParams{ListParams: ListParams{Limit: -1}}.Check(), "limit")
}

func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if !errors.Is(err, InvalidInput) || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want invalid input that names %q", err, word)
		}
	}
}
