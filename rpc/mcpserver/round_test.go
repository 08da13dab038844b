package mcpserver_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const badState = `"error":{"code":-32602,"message":"requestState`

type round struct {
	InputRequests map[string]json.RawMessage
	RequestState  string
}

func (h *host) round(pattern string) round {
	h.t.Helper()
	var reply struct{ Result round }
	h.check(json.Unmarshal([]byte(h.next(`"resultType":"input_required".*"method":"elicitation/create".*`+pattern)), &reply))
	return reply.Result
}

func (r round) question() string { return slices.Sorted(maps.Keys(r.InputRequests))[0] }

// answered returns the members that give each question the same response.
func (r round) answered(response string) string {
	var responses []string
	for key := range r.InputRequests {
		responses = append(responses, fmt.Sprintf("%q:%s", key, response))
	}
	return fmt.Sprintf(`"requestState":%q,"inputResponses":{%s}`, r.RequestState, strings.Join(responses, ","))
}

func TestSeveralRounds(t *testing.T) {
	h := newMachine(t).connect(newest, forms)
	h.call(1, "survey", "")
	first := h.round("Which region")
	h.call(2, "survey", "null", first.answered(accept(`{"answer":"north"}`)))
	h.call(3, "survey", "", round{RequestState: h.round("How many").RequestState}.answered(""))
	h.call(4, "survey", "", h.round("none came.*How many").answered(accept(`{"n":0}`)))
	last := h.round("not accepted.*How many")
	h.call(5, "survey", "", first.answered(accept(`{"answer":"south"}`)))
	h.next(badState)
	h.call(6, "survey", "", last.answered(accept(`{"n":`+big+`}`)))
	h.next(`"id":6,"result":{"resultType":"complete".*"north ` + big + `"`)
	h.quit()
	h.wantEffects("survey")
}

func TestStateHoldsOnceAndForItsCall(t *testing.T) {
	h := newMachine(t).connect(newest, forms)
	h.call(1, "deploy", api)
	r := h.round("api")
	yes := r.answered(approve)
	h.call(2, "deploy", `{"service":"web"}`, yes)
	h.next(badState)
	h.call(3, "release", api, yes)
	h.next(badState)
	h.with(`"threadId":"other"`).call(4, "deploy", api, yes)
	h.next(badState)
	h.call(5, "deploy", api, round{r.InputRequests, r.RequestState + "A"}.answered(approve))
	h.next(badState)
	h.call(6, "deploy", api, round{r.InputRequests, ""}.answered(approve)) // a retry, which is asked again
	h.call(7, "deploy", api, h.round("api").answered(accept(`{}`)))
	yes = h.round("not accepted").answered(approve)
	h.wantEffects()

	h.call(8, "deploy", `{ "service": "api" }`, yes)
	h.next("deployed api")
	h.call(9, "deploy", api, yes)
	h.next(badState)
	h.quit()
	h.wantEffects("api")
}

func TestSameCallAgainReplacesItsRound(t *testing.T) {
	plain := newMachine(t).connect(newest, forms)
	for _, h := range []*host{plain, newMachine(t).connect(newest, forms).inTurn("t", "1", "c")} {
		h.call(1, "deploy", api)
		lost := h.round("api")
		h.call(2, "deploy", api)
		again := h.round("api")
		h.inbox(1)
		h.call(3, "deploy", api, lost.answered(approve))
		h.next(badState)
		h.call(4, "deploy", api, again.answered(approve))
		h.next(`"content":\[{"type":"text","text":"deployed api`)
		h.inbox(0)
		h.wantEffects("api")
	}
	for id := range 2 { // calls with ids of their own stay apart
		plain.inTurn("t", "1", fmt.Sprint(id)).call(id, "deploy", api)
		plain.round("api")
	}
	plain.inbox(2)
}

func TestRoundsOfAProgram(t *testing.T) {
	h := newMachine(t).connect(newest, forms)
	h.call(1, "pair", "")
	for asked := 0; asked < 2; {
		r := h.round("inner")
		asked += len(r.InputRequests)
		h.call(1+asked, "pair", "", r.answered(approve))
	}
	h.next("both ended")
	h.wantEffects("inner", "inner")
}

func TestCancellationThatCrossesARound(t *testing.T) {
	h := newMachine(t).connect(newest, forms)
	h.call(1, "deploy", api)
	r := h.round("api")
	h.cancel(1)
	h.call(2, "deploy", api, r.answered(approve))
	h.next(badState)
	h.inbox(0)
	h.quit()
	h.wantEffects()
}

func TestAnswerWhileTheHostIsAway(t *testing.T) {
	for name, withState := range map[string]bool{"it comes back": true, "its model calls again": false} {
		t.Run(name, func(t *testing.T) {
			h := newMachine(t).connect(newest, forms)
			h.call(1, "deploy", api)
			r := h.round("api")
			h.check(h.approveElsewhere(r.question()))
			if withState {
				h.call(2, "deploy", api, r.answered(approve))
				h.next(`"content":\[{"type":"text","text":"deployed api"}\]`)
			} else {
				h.call(2, "deploy", api)
				h.next("earlier call.*deployed api")
			}
			h.call(3, "deploy", api)
			h.round("api")
			h.wantEffects("api")
		})
	}
}

func TestRoundExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t)
		m.door.SetRoundTime(5 * time.Second)
		h := m.connect(newest, forms)
		h.call(1, "deploy", api)
		forsaken := h.round("api")
		h.call(2, "release", "")
		running := h.round("release")
		h.check(h.approveElsewhere(running.question()))
		h.call(3, "deploy", `{"service":"web"}`)
		h.check(h.approveElsewhere(h.round("web").question()))
		time.Sleep(6 * time.Second)

		h.inbox(0)
		h.call(4, "deploy", api, forsaken.answered(approve))
		h.next(badState)
		h.call(5, "deploy", `{"service":"web"}`)
		h.next("earlier call.*deployed web")
		h.gate <- struct{}{}
		h.call(6, "release", "", running.answered(approve))
		h.next(`"id":6,.*migrated`)
		h.quit()
	})
}

func TestQuestionOutlivesItsRound(t *testing.T) {
	m := newMachine(t)
	h := m.connect(newest, forms)
	h.call(1, "deploy", api)
	before := h.round("api")
	h.quit()

	h = m.connect(newest, forms)
	h.call(2, "deploy", api, before.answered(approve))
	h.next(badState)
	h.call(3, "deploy", api)
	after := h.round("api")
	if after.question() != before.question() {
		t.Error("the retry has a question of its own")
	}
	h.call(4, "deploy", api, after.answered(approve))
	h.next("deployed api")
	m.wantEffects("api")
}
