package persist

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// leftover is a point at which a process can leave a call, and what becomes of
// the call then.
type leftover struct {
	name     string
	call     Call
	steps    []func(*process, Call)
	standing string
	inbox    string
	counts   protocol.Reconciled
}

func leftovers() []leftover {
	type steps = []func(*process, Call)
	start, ask, finish, deliver := (*process).start, (*process).ask, (*process).finish, (*process).deliver
	answer := func(p *process, c Call) { p.answer(c.CallID) }
	c, detached, unknown := named("a"), protocol.Reconciled{Detached: 1}, protocol.Reconciled{Unknown: 1}
	return []leftover{
		{"waiting for approval", c, steps{ask}, "waiting owed nobody", "a", detached},
		{"answered and not started", c, steps{ask, answer}, "ready owed nobody", "", detached},
		{"asking mid-run, resumable", resumable(c), steps{start, ask}, "waiting owed nobody", "a", detached},
		{"answered mid-run, resumable", resumable(c), steps{start, ask, answer}, "ready owed nobody", "", detached},
		{"asking mid-run", c, steps{start, ask}, "unknown/lost owed nobody", "", protocol.Reconciled{Cancelled: 1, Unknown: 1}},
		{"answered mid-run", c, steps{start, ask, answer}, "unknown/lost owed nobody", "", unknown},
		{"running", c, steps{start}, "unknown/lost owed nobody", "", unknown},
		{"running, resumable", resumable(c), steps{start}, "unknown/lost owed nobody", "", unknown},
		{"ended and not sent", c, steps{start, finish}, "completed owed nobody", "", protocol.Reconciled{}},
		{"ended and sent", c, steps{start, finish, deliver}, "completed done nobody", "", protocol.Reconciled{}},
	}
}

func (l leftover) leave(t *testing.T) *process {
	p := launch(t, newPath(t))
	for _, step := range l.steps {
		step(p, l.call)
	}
	return p
}

func TestReconciliation(t *testing.T) {
	for _, l := range leftovers() {
		t.Run(l.name, func(t *testing.T) {
			p := l.leave(t)
			before, next := p.record(l.call), launch(t, p.path)
			equal(t, p.reconcile(), protocol.Reconciled{})
			equal(t, next.reconcile(), protocol.Reconciled{})
			equal(t, p.record(l.call), before)
			equal(t, next.record(l.call).Ownerless(), false)

			p.die()
			equal(t, next.reconcile(), l.counts)
			equal(t, next.record(l.call).Ownerless(), l.name != "ended and sent")
			equal(t, next.standing(l.call), l.standing)
			equal(t, next.inbox("", 0, 10), l.inbox)
			equal(t, next.reconcile(), protocol.Reconciled{})
		})
	}
}

func TestLostQuestionTakesNoAnswer(t *testing.T) {
	p := launch(t, newPath(t))
	p.start(named("a"))
	p.ask(named("a"))
	p = p.successor()
	failsAs(t, p.try(answering("a", yes())), protocol.Conflict)
	equal(t, p.find("a").Reason, protocol.ReasonLost)
}

func TestKilledProcessIsReconciled(t *testing.T) {
	if path := os.Getenv("PERSIST_TEST_OWNER"); path != "" {
		p := launch(t, path)
		p.ask(named("waiting"))
		p.start(named("running"))
		fmt.Println("stored")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	p := launch(t, newPath(t))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PERSIST_TEST_OWNER="+p.path)
	_, err := child.StdinPipe()
	check(t, err)
	stdout, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, line, "stored\n")
	equal(t, p.reconcile(), protocol.Reconciled{})

	check(t, child.Process.Kill())
	_ = child.Wait()
	equal(t, p.reconcile(), protocol.Reconciled{Detached: 1, Unknown: 1})
	equal(t, ids(p.takeThread("thread")), "waiting running")
	p.die()
	locks, err := os.ReadDir(p.path + "-owners")
	check(t, err)
	equal(t, len(locks), 0)
}

func TestExpiry(t *testing.T) {
	p := launch(t, newPath(t))
	open, unused, midRun, renewed, held := named("open"), named("unused"), resumable(named("mid-run")), named("renewed"), named("held")
	p.start(midRun)
	for _, c := range []Call{open, unused, midRun, renewed} {
		p.ask(c)
	}
	p.answer("unused")
	p.die()
	launch(t, p.path).ask(held)

	hasty := launch(t, p.path, func(o *Options) { o.Patience = time.Second })
	hasty.later = patience - time.Hour
	hasty.reconcile()
	equal(t, hasty.inbox("", 0, 10), "open mid-run renewed held")
	hasty.answer("renewed")

	hasty.later = patience + time.Hour
	hasty.reconcile()
	equal(t, hasty.inbox("", 0, 10), "held")
	equal(t, hasty.find("open").Reason, protocol.ReasonExpired)
	equal(t, hasty.standing(open), "cancelled/expired owed nobody")
	equal(t, hasty.standing(unused), "cancelled/expired owed nobody")
	equal(t, hasty.standing(midRun), "unknown/expired owed nobody")
	equal(t, hasty.standing(renewed), "ready owed nobody")
	equal(t, hasty.claim(retry(open, "again")), Claim{})
}

func TestExpirySparesAnAnswerThatHadTheLockFirst(t *testing.T) {
	p := launch(t, newPath(t))
	p.ask(named("a"))
	p = p.successor()
	p.reconcile()
	terminal := launch(t, p.path)
	p.later, terminal.later = 2*patience, 2*patience
	locked, looked, answered := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		answered <- terminal.try(func(tx *Tx) error {
			err := answering("a", yes())(tx)
			close(locked)
			<-looked
			return err
		})
	}()
	<-locked
	p.do(func(tx *Tx) error {
		// Reading takes less time than the answer's commit, so it sees the old row.
		close(looked)
		return tx.expire()
	})
	check(t, <-answered)
	equal(t, p.standing(named("a")), "ready owed nobody")
}
