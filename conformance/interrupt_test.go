//go:build unix

package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// pair is a call, and the interrupt of its turn.
type pair struct {
	tool string
	// The interrupt is sent once the reader has seen so many messages of the call,
	// or its reply. If that is 0, it is sent after lag further calls.
	messages, lag int

	// The reader's alone.
	question, outcome string
	stopped           bool // the interrupt has its reply
	seen              int
	prompted          bool // the interrupt is on its way
}

func newPairs(n int) []pair {
	random := rand.New(rand.NewPCG(1, 2))
	pairs := make([]pair, n)
	for i := range pairs {
		tool := "echo"
		switch roll := random.IntN(100); {
		case roll < 1:
			tool = "hold"
		case roll < 3:
			tool = "effect"
		case roll < 5:
			tool = "deploy"
		case roll < 30:
			tool = "ask_user"
		}
		pairs[i] = pair{tool: tool, messages: random.IntN(2), lag: random.IntN(3) * random.IntN(16)}
		if answered(i) && tool != "hold" {
			pairs[i].messages *= 1 + random.IntN(4)
		}
	}
	return pairs
}

// answered reports whether a pair's question, if it has one, gets an answer.
func answered(i int) bool { return i%2 == 0 }

// race drives the pairs. One goroutine writes, so that the reader never blocks.
type race struct {
	client
	pairs   []pair
	window  chan struct{} // a token for each pair that is under way
	prompts chan func() error
	answers map[int]bool // sent, and not yet replied to
}

func (r *race) scope(i int) object {
	return object{"threadId": fmt.Sprint("t", i%50), "turnId": strconv.Itoa(i)}
}

func (r *race) sendCall(i int) error {
	name := strconv.Itoa(i)
	params := r.scope(i)
	params["callId"], params["tool"] = name, r.pairs[i].tool
	switch r.pairs[i].tool {
	case "echo":
		params["arguments"] = object{"text": name}
	case "ask_user":
		params["arguments"] = object{"question": name}
	default:
		params["arguments"] = object{"name": name}
	}
	return r.Send("call "+name, "item/tool/call", params)
}

func (r *race) sendInterrupt(i int) error {
	return r.Send(fmt.Sprint("stop ", i), "turn/interrupt", r.scope(i))
}

func (r *race) write(done <-chan struct{}) (err error) {
	due := map[int][]int{}
	for i := 0; err == nil; {
		window := r.window
		if i == len(r.pairs) {
			window = nil
		}
		select {
		case <-done:
			return nil
		case prompt := <-r.prompts:
			err = prompt()
		case window <- struct{}{}:
			err = r.sendCall(i)
			if r.pairs[i].messages == 0 {
				at := min(i+r.pairs[i].lag, len(r.pairs)-1)
				due[at] = append(due[at], i)
			}
			for _, earlier := range due[i] {
				err = errors.Join(err, r.sendInterrupt(earlier))
			}
			i++
		}
	}
	return err
}

// about returns the pair that a message concerns, and what kind it is.
func (r *race) about(m sidecar.Message, questions map[string]int) (int, string) {
	if m.ID != nil {
		kind, number, _ := strings.Cut(strings.Trim(string(m.ID), `"`), " ")
		i, err := strconv.Atoi(number)
		check(r.t, err)
		return i, kind
	}
	var params struct{ ID, CallID string }
	check(r.t, json.Unmarshal(m.Params, &params))
	if i, announced := questions[params.ID]; announced {
		return i, m.Method
	} else if m.Method == "interaction/settled" {
		r.t.Fatalf("settled, and never announced: %s", m.Line)
	}
	i, err := strconv.Atoi(params.CallID)
	check(r.t, err)
	if params.ID != "" {
		questions[params.ID], r.pairs[i].question = i, params.ID
	}
	return i, m.Method
}

func (r *race) read() {
	questions := map[string]int{}
	for open := len(r.pairs); open > 0 || len(r.answers) > 0; {
		m := r.next()
		i, kind := r.about(m, questions)
		p := &r.pairs[i]
		switch {
		case kind == "answer" && r.answers[i] && (m.Error == nil || m.Kind() == "conflict"):
			delete(r.answers, i)
		case p.stopped:
			r.t.Fatalf("after the interrupt's reply: %s", m.Line)
		case kind == "stop" && m.Error == nil && p.outcome != "":
			p.stopped, open = true, open-1
			<-r.window
		case kind == "call" && p.outcome == "":
			p.outcome = r.outcome(i, m)
		case m.ID != nil:
			r.t.Fatalf("a wrong, early or second reply: %s", m.Line)
		case kind == "interaction/requested" && answered(i):
			r.answer(i, p)
		}
		if p.seen++; p.messages > 0 && !p.prompted && (p.seen == p.messages || p.outcome != "") {
			p.prompted = true
			r.prompts <- func() error { return r.sendInterrupt(i) }
		}
	}
}

// answer races an answer against the interrupt.
func (r *race) answer(i int, p *pair) {
	params := object{"id": p.question, "action": "submit"}
	if p.tool == "ask_user" {
		params["value"] = strconv.Itoa(i)
	}
	r.answers[i] = true
	r.prompts <- func() error { return r.Send(fmt.Sprint("answer ", i), "interaction/resolve", params) }
}

func (r *race) outcome(i int, m sidecar.Message) string {
	if m.Kind() == "fenced" {
		return "fenced"
	}
	if _, err := match(fmt.Sprintf(`{"result":{"success":true,"contentItems":[{"text":"~^(did )?%d$"}]}}`, i), m.Line); err != nil {
		r.t.Fatalf("%v\nin %s", err, m.Line)
	}
	return "result"
}

func (r *race) run() {
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		if err := r.write(done); err != nil {
			r.t.Error(err)
		}
	})
	r.read()
}

func TestRacedInterrupts(t *testing.T) {
	t.Parallel()
	const pairs = 10_000
	dir := newWorkspace(t, "")
	r := &race{
		client: serve(t, dir), pairs: newPairs(pairs), answers: map[int]bool{},
		window: make(chan struct{}, 48), prompts: make(chan func() error, 2*pairs),
	}
	r.run()
	r.send("open", "interaction/list", nil)
	r.expect(`{"id":"open","result":{"interactions":[]}}`)
	for _, state := range []string{"waiting", "ready", "running"} {
		r.send(state, "call/list", object{"state": state})
		r.expect(`{"result":{"calls":[]}}`)
	}
	r.checkEffects(dir)
	r.finish()

	counts := map[string]int{}
	for _, p := range r.pairs {
		counts[p.tool+" "+p.outcome]++
	}
	t.Log(counts)
	for _, outcome := range []string{"echo result", "ask_user result", "ask_user fenced", "deploy result", "deploy fenced", "effect result", "effect fenced", "hold fenced"} {
		if counts[outcome] == 0 {
			t.Errorf("the race never ended as %q", outcome)
		}
	}
}

// checkEffects runs while the sidecar lives, so that its exit hides no leak.
func (r *race) checkEffects(dir string) {
	runs := map[string]int{}
	for _, name := range effectsIn(r.t, dir) {
		runs[name]++
	}
	for i, p := range r.pairs {
		name := strconv.Itoa(i)
		unapproved := p.tool == "deploy" && (!answered(i) || p.question == "")
		claimed := slices.Contains([]string{"effect", "deploy"}, p.tool) && p.outcome == "result"
		if n := runs[name]; n > 1 || n == 1 && unapproved || n == 0 && claimed {
			r.t.Errorf("%s %s ran %d times, and ended as %s", p.tool, name, n, p.outcome)
		}
	}
	gates, err := filepath.Glob(filepath.Join(dir, "*.gate"))
	if len(gates) == 0 {
		r.t.Fatalf("no held command started (%v)", err)
	}
	for _, gate := range gates {
		check(r.t, awaitGone(strings.TrimSuffix(gate, ".gate")))
	}
}

// The stuck command ignores SIGTERM, and lives until its grace is over. It is
// interrupted first, so the order of the replies shows whether others waited.
func TestStuckToolDelaysNoOtherThread(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "lifecycle_timeout = \"10m\"\n")
	c := serve(t, dir)
	for _, call := range [][2]string{{"stuck", "stubborn"}, {"b", "hold"}, {"c", "hold"}} {
		c.call(call[0], call[0], call[1])
		c.expect(`{"method":"item/tool/progress"}`)
	}
	c.send("stop stuck", "turn/interrupt", object{"threadId": "stuck", "turnId": "u"})
	c.send("stop b", "turn/interrupt", object{"threadId": "b", "turnId": "u"})
	c.send("close c", "thread/close", object{"threadId": "c"})
	var order []string
	for range 6 {
		m := c.next()
		if order = append(order, string(m.ID)); m.Error != nil && m.Kind() != "fenced" {
			t.Fatal(m.Line)
		}
	}
	if order[5] != `"stop stuck"` {
		t.Errorf("the replies came in the order %v", order)
	}
	check(t, awaitGone(filepath.Join(dir, "stuck")))
	c.finish()
}
