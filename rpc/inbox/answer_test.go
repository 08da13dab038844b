package inbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEditIsCheckedAndJournalled(t *testing.T) {
	r := newRig(t)
	p := r.signIn("on-call")
	q := r.ask("deploy", `{"service":"a\r\nb","n":2,"id":9007199254740993}`)
	has(t, p.post("/questions/"+q.ID+"/editor", "", http.StatusOK), `type="number"`, "9007199254740993")
	has(t, p.post("/questions/"+q.ID+"/editor", "intent=edit&field.n=5", http.StatusOK), "as JSON", "n&#34;: 5")
	for body, cause := range map[string]string{
		"intent=edit&field.n=0":    "minimum",
		"intent=edit&field.n=many": "not a number",
		"intent=edit&json=null":    "must be a JSON object",
		"intent=edit&json=":        "empty",
		"intent=answer&text=no":    "no way to answer",
		"":                         "no way to answer",
	} {
		has(t, p.answer(q, body, http.StatusBadRequest), cause)
	}
	p.answer(q, "intent=deny&reason="+strings.Repeat("x", maxBody), http.StatusRequestEntityTooLarge)

	has(t, p.answer(q, "intent=edit&field.n=3&field.service=a%0Ab", http.StatusOK), "You approved it with other")
	has(t, r.heard(), `ran {"service":"a\r\nb","n":3,"id":9007199254740993}`)
	has(t, p.get("/journal?agent=night&tool=deploy", http.StatusOK), "Edited and approved by on-call (web)")
	has(t, p.get("/journal?state=failed", http.StatusOK), "No calls match")
	has(t, p.get("/journal/"+q.ID, http.StatusOK), ">2</dd>", ">3</dd>", "It completed")
}

func TestOfTwoAnswersOneWins(t *testing.T) {
	r := newRig(t)
	for _, second := range []string{"intent=deny", "intent=approve"} {
		q := r.ask("deploy", `{}`)
		replies := make(chan *httptest.ResponseRecorder)
		for name, body := range map[string]string{"first": "intent=approve", "second": second} {
			p := r.signIn(name)
			go func() { replies <- p.send(p.request(http.MethodPost, "/questions/"+q.ID+"/answer", body)) }()
		}
		won := receive(t, replies)
		lost := receive(t, replies)
		if won.Code != http.StatusOK {
			won, lost = lost, won
		}
		if won.Code != http.StatusOK || lost.Code != http.StatusConflict {
			t.Fatalf("the replies are %d and %d", won.Code, lost.Code)
		}
		answer := must(r.agent.CallStory(q.ID).Wait(t.Context())).Questions[0].Answer
		has(t, lost.Body.String(), "Already answered: "+answer.Describe(q.Kind))
		if ran := strings.HasPrefix(r.heard(), "ran"); ran != strings.Contains(won.Body.String(), "You approved") {
			t.Errorf("ran is %v after %s", ran, won.Body)
		}
	}
}

func TestSettledQuestionSaysWhy(t *testing.T) {
	r := newRig(t)
	p := r.signIn("")
	q := r.ask("deploy", `{"service":"billing"}`)
	lacks(t, p.get("/?shown="+q.ID, http.StatusOK), "billing")
	p.post("/name", "name=ops", http.StatusOK)
	p.post("/journal/"+q.ID+"/cancel", "", http.StatusOK)
	has(t, p.get("/?shown="+q.ID+"&shown=pruned", http.StatusOK), "ops (web) cancelled the call", "no longer stored")
	has(t, p.answer(q, "intent=approve", http.StatusConflict), "cancelled the call", "was not taken")
	lacks(t, p.get("/questions/"+q.ID, http.StatusOK), ">Approve<")
	has(t, p.get("/questions/other", http.StatusOK), "There is no question")
}

func TestTextQuestion(t *testing.T) {
	r := newRig(t)
	p := r.signIn("")
	for body, want := range map[string]string{"choice=1": "chose us", "text=a%0D%0Ab": "chose a\nb"} {
		q := r.ask("choose", `{}`)
		has(t, p.get("/", http.StatusOK), "Which &lt;b&gt;region", ">eu</button>")
		p.answer(q, "intent=answer&choice=2", http.StatusBadRequest)
		p.answer(q, "intent=answer&"+body, http.StatusOK)
		has(t, r.heard(), want)
	}
}

func TestTextStaysText(t *testing.T) {
	r := newRig(t)
	p := r.signIn("")
	q := r.ask("deploy", `{"service":"</textarea><i>\u202e\u001b\u0000","\"><i>":"true"}`)
	editor := p.post("/questions/"+q.ID+"/editor", "", http.StatusOK)
	list := p.get("/", http.StatusOK)
	has(t, list, `&lt;i&gt;\u202e\u001b\u0000`, "&#34;true&#34;")
	answered := p.answer(q, "intent=deny&reason=<i>%E2%80%AE", http.StatusOK)
	r.heard()
	story := p.get("/journal/"+q.ID, http.StatusOK)
	for _, html := range []string{editor, list, answered, story, p.get("/journal?agent=<i>&tool=<i>", http.StatusOK)} {
		lacks(t, html, "<i>", "\u202e", "\x1b")
	}
}

func TestHugeQuestionsAreWholeOrCannotBeAnswered(t *testing.T) {
	r := newRig(t)
	p := r.signIn("")
	long := strings.Repeat("x", pageBudget*3/5)
	r.ask("deploy", fmt.Sprintf(`{"service":"%s first"}`, long))
	second := r.ask("deploy", fmt.Sprintf(`{"service":"%s second"}`, long))
	r.ask("deploy", `{"service":"third"}`)
	list := p.get("/", http.StatusOK)
	has(t, list, long+" first", "third", `href="/questions/`+second.ID)
	lacks(t, list, second.ID+"/answer")
	has(t, p.get("/questions/"+second.ID, http.StatusOK), long+" second", ">Approve<")
}
