package storetest

import (
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func reconcileTests() []test {
	return []test{
		processIsAliveUntilItDies,
		lostQuestionTakesNoAnswer,
		detachedCallsExpire,
		expirySparesAnAnswerThatHadTheLockFirst,
	}
}

// leftover is a point at which a process can leave the call "a", and what becomes of it then.
type leftover struct {
	name     string
	call     persist.Call
	steps    string
	standing string
	counts   protocol.Reconciled
}

func leftovers() []leftover {
	c := Named("a")
	detached := protocol.Reconciled{Detached: 1}
	unknown := protocol.Reconciled{Unknown: 1}
	lostQuestion := protocol.Reconciled{Cancelled: 1, Unknown: 1}
	return []leftover{
		{"waiting for approval", c, "ask", "waiting owed nobody", detached},
		{"answered and not started", c, "ask answer", "ready owed nobody", detached},
		{"asking mid-run, resumable", resumable(c), "start ask", "waiting owed nobody", detached},
		{"answered mid-run, resumable", resumable(c), "start ask answer", "ready owed nobody", detached},
		{"asking mid-run", c, "start ask", "unknown/lost owed nobody", lostQuestion},
		{"answered mid-run", c, "start ask answer", "unknown/lost owed nobody", unknown},
		{"running", c, "start", "unknown/lost owed nobody", unknown},
		{"running, resumable", resumable(c), "start", "unknown/lost owed nobody", unknown},
		{"running, read-only", readOnly(c), "ask answer start", "ready owed nobody", detached},
		{"ended and not sent", c, "start finish", "completed owed nobody", protocol.Reconciled{}},
		{"ended and sent", c, "start finish deliver", "completed done nobody", protocol.Reconciled{}},
	}
}

func leftoverTests() map[string]test {
	tests := map[string]test{}
	for _, l := range leftovers() {
		tests["dies/"+l.name] = l.isReconciled
		if !strings.Contains(l.steps, "finish") {
			tests["lets go/"+l.name] = l.isLostAsIfItsProcessDied
		}
	}
	return tests
}

func (l leftover) leave(p *Process) {
	steps := map[string]func(persist.Call){
		"ask":     p.Ask,
		"answer":  func(c persist.Call) { p.Approve(c.CallID) },
		"start":   p.Start,
		"finish":  p.Finish,
		"deliver": p.Deliver,
	}
	for step := range strings.FieldsSeq(l.steps) {
		steps[step](l.call)
	}
}

func (l leftover) inbox() string {
	if strings.HasPrefix(l.standing, "waiting") {
		return "a"
	}
	return ""
}

func (l leftover) isReconciled(t *testing.T, p *Process) {
	l.leave(p)
	before := p.record(l.call)
	next := p.Peer()
	Equal(t, p.Reconcile(), protocol.Reconciled{})
	Equal(t, next.Reconcile(), protocol.Reconciled{})
	Equal(t, p.record(l.call), before)
	Equal(t, next.record(l.call).Owner, p.Self())

	p.Die()
	Equal(t, next.Reconcile(), l.counts)
	Equal(t, next.Standing(l.call), l.standing)
	Equal(t, next.Inbox(), l.inbox())
	Equal(t, next.Reconcile(), protocol.Reconciled{})
}

func (l leftover) isLostAsIfItsProcessDied(t *testing.T, p *Process) {
	l.leave(p)
	stop := Get(p, Stopping(protocol.ReasonLost, l.call))
	Equal(t, stop.Keys, []persist.Digest{l.call.Key})
	Equal(t, len(stop.Cancelled), l.counts.Cancelled)

	other := p.Peer()
	Equal(t, other.Reconcile(), protocol.Reconciled{Detached: l.counts.Detached})
	Equal(t, other.Standing(l.call), l.standing)
	Equal(t, other.Inbox(), l.inbox())
	p.stopsNothing(stoppingThread(protocol.ReasonLost, "", l.call))
	Equal(t, IDs(p.TakeThread("thread")), "a")
}

func processIsAliveUntilItDies(t *testing.T, p *Process) {
	other := p.Peer()
	alive := func(owner persist.Owner) bool {
		alive, err := other.Alive(owner)
		Check(t, err)
		return alive
	}
	p.Start(Named("a"))
	Equal(t, alive(p.Self()), true)
	Equal(t, alive(persist.NewOwner()), false)
	p.Die()
	Equal(t, alive(p.Self()), false)
}

func lostQuestionTakesNoAnswer(t *testing.T, p *Process) {
	p.Start(Named("a"))
	p.Ask(Named("a"))
	p = p.Successor()
	p.refuses(Approving("a"), protocol.Conflict)
	Equal(t, p.find("a").Interaction.Reason, protocol.ReasonLost)
}

func detachedCallsExpire(t *testing.T, p *Process) {
	midRun := resumable(Named("mid-run"))
	p.Start(midRun)
	for _, c := range []persist.Call{Named("open"), Named("unused"), midRun, Named("renewed")} {
		p.Ask(c)
	}
	p.Approve("unused")
	p.Successor().Ask(Named("held"))

	hasty := p.Peer(func(o *Options) { o.Patience = time.Second })
	hasty.Later = Patience - time.Hour
	hasty.Reconcile()
	Equal(t, hasty.Inbox(), "open mid-run renewed held")
	hasty.Approve("renewed")

	hasty.Later = Patience + time.Hour
	hasty.Reconcile()
	Equal(t, hasty.Inbox(), "held")
	Equal(t, hasty.find("open").Interaction.Reason, protocol.ReasonExpired)
	Equal(t, hasty.Standing(Named("open")), "cancelled/expired owed nobody")
	Equal(t, hasty.Standing(Named("unused")), "cancelled/expired owed nobody")
	Equal(t, hasty.Standing(midRun), "unknown/expired owed nobody")
	Equal(t, hasty.Standing(Named("renewed")), "ready owed nobody")
	hasty.isNew(Retry(Named("open"), "again"))
}

func expirySparesAnAnswerThatHadTheLockFirst(t *testing.T, p *Process) {
	p.Ask(Named("a"))
	terminal := p.Successor()
	terminal.Reconcile()
	terminal.Later = 2 * Patience

	// The sweeper reads its clock to look for overdue calls. The answer waits for that.
	looking := make(chan struct{}, 1)
	sweeper := p.Peer(func(o *Options) {
		o.Now = func() time.Time {
			select {
			case looking <- struct{}{}:
			default:
			}
			return terminal.now()
		}
	})
	select {
	case <-looking: // The store read the clock as it opened.
	default:
	}
	swept := make(chan error, 1)
	Check(t, terminal.WhileLocked("a", func() {
		go func() { swept <- sweeper.Try(&persist.Reconcile{}) }()
		select {
		case <-looking:
		case err := <-swept: // The store takes its lock before it looks.
			swept <- err
		}
	}))
	Check(t, <-swept)
	Equal(t, terminal.Standing(Named("a")), "ready owed nobody")
}
