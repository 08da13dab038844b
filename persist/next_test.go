package persist_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	us    persist.Owner = 1
	them  persist.Owner = 2
	hired persist.Owner = 3
	heir  persist.Owner = 9
	kinds               = persist.Unblocked + 1
)

// situations names the records of the table. Each is held by us, unless its name says otherwise.
func situations() map[string]persist.Record {
	began := time.Unix(1, 0)
	records := map[string]persist.Record{
		"asking":     {State: protocol.CallWaiting},
		"answered":   {State: protocol.CallReady},
		"running":    {State: protocol.CallRunning, Started: true, BeganAt: began},
		"mid-run":    {State: protocol.CallWaiting, Started: true, BeganAt: began},
		"replayable": {State: protocol.CallWaiting, Started: true, BeganAt: began, Call: recovering(persist.Replay)},
		"reading":    {State: protocol.CallRunning, BeganAt: began, Call: recovering(persist.Rerun)},
		"nested":     {State: protocol.CallWaiting, Call: persist.Call{Parent: persist.Digest{1}}},
		"completed":  {State: protocol.CallCompleted, Started: true, BeganAt: began},
		"failed":     {State: protocol.CallFailed},
		"cancelled":  {State: protocol.CallCancelled},
		"unknown":    {State: protocol.CallUnknown, Started: true, BeganAt: began},
	}
	for name, r := range records {
		r.Owner = us
		r.Delivery = persist.Owed
		records[name] = r
	}
	records["new"] = persist.Record{}
	records["detached"] = persist.Record{State: protocol.CallWaiting, Delivery: persist.Owed}
	records["theirs"] = persist.Record{State: protocol.CallWaiting, Delivery: persist.Owed, Owner: them}
	addJobs(records)
	return records
}

// addJobs adds the records that go on in the background, or after a takeover.
func addJobs(records map[string]persist.Record) {
	add := func(name, like string, owner persist.Owner, job persist.Job, call persist.Call) {
		r := records[like]
		r.Owner, r.Job, r.Call = owner, job, call
		records[name] = r
	}
	job := persist.Job{ID: "job_a", Promoted: true}
	inWorker := persist.Job{ID: "job_a", Promoted: true, Worker: hired}
	add("starting", "running", us, persist.Job{ID: "job_a"}, persist.Call{})
	add("job", "running", us, job, persist.Call{})
	add("reading-job", "reading", us, job, recovering(persist.Rerun))
	add("their-call", "running", them, persist.Job{ID: "job_a"}, persist.Call{})
	add("their-job", "running", them, job, persist.Call{})
	add("in-worker", "running", us, inWorker, persist.Call{})
	add("ownerless", "running", persist.Nobody, inWorker, persist.Call{})
	add("working", "running", them, persist.Job{ID: "job_a", Worker: us}, persist.Call{})
	add("program", "running", us, persist.Job{}, recovering(persist.Continue))
	add("its-call", "nested", us, persist.Job{}, persist.Call{Parent: persist.Digest{1}, ParentContinues: true})
}

func recovering(recovery persist.Recovery) persist.Call { return persist.Call{Recovery: recovery} }

// A cell has what the event changes: the state, the delivery, and after @ the owner. It is
// a dot if none of them changes. A refusal is BUSY or NO, which is a conflict.
const (
	movesTable = `
	           ask      settle  start    finish     mark       orphan     expire
	new        waiting  NO      running  completed  cancelled  NO         NO
	asking     .        ready   NO       completed  cancelled  .          .
	answered   waiting  NO      running  completed  cancelled  .          .
	running    waiting  NO      NO       completed  unknown    unknown    .
	mid-run    .        ready   NO       completed  unknown    unknown    .
	replayable .        ready   NO       completed  unknown    .          .
	reading    waiting  NO      .        completed  unknown    ready      .
	nested     .        ready   NO       completed  cancelled  cancelled  .
	detached   BUSY     ready   BUSY     BUSY       BUSY       .          cancelled
	theirs     BUSY     ready   BUSY     BUSY       BUSY       .          .
	completed  NO       NO      NO       NO         NO         .          .
	failed     NO       NO      NO       NO         NO         .          .
	cancelled  NO       NO      NO       NO         NO         .          .
	unknown    NO       NO      NO       NO         NO         .          .`

	stopsTable = `
	           interrupt                 close                     lose
	new        NO                        NO                        NO
	asking     cancelled,done            cancelled,done            @heir
	answered   cancelled,done            cancelled,done            @heir
	running    unknown,withheld,@nobody  unknown,withheld,@nobody  unknown,@nobody
	mid-run    unknown,withheld,@nobody  unknown,withheld,@nobody  unknown,@nobody
	replayable unknown,withheld,@nobody  unknown,withheld,@nobody  @heir
	reading    unknown,done              unknown,done              @heir
	nested     cancelled,@nobody         cancelled,@nobody         cancelled,@nobody
	detached   cancelled,done            cancelled,done            .
	theirs     .                         .                         .
	completed  withheld                  .                         .
	unknown    withheld                  .                         .`

	jobsTable = `
	            finish     entrust  promote  orphan   lose-worker  stop-job  lose             interrupt
	starting    completed  .        .        unknown  unknown      unknown   unknown,@nobody  unknown,withheld,@nobody
	job         completed  .        .        unknown  unknown      unknown   unknown,@nobody  unknown,withheld,@nobody
	reading-job completed  .        .        unknown  unknown      unknown   unknown,@nobody  unknown,withheld,@nobody
	their-call  BUSY       .        BUSY     unknown  unknown      .         .                .
	their-job   BUSY       .        BUSY     unknown  unknown      unknown   .                unknown,withheld,@nobody
	in-worker   BUSY       NO       .        .        unknown      unknown   @heir            unknown,withheld,@nobody
	ownerless   BUSY       NO       BUSY     .        unknown      unknown   .                unknown,withheld
	working     completed  NO       BUSY     .        .            unknown   unknown          unknown`

	programsTable = `
	          orphan  lose   disown     interrupt
	program   ready   @heir  unknown    unknown,withheld,@nobody
	its-call  .       @heir  cancelled  cancelled,@nobody
	completed .       .      .          withheld`

	handoversTable = `
	           take  join  deliver  release  retract
	new        NO    NO    NO       NO       NO
	asking     .     .     .        @heir    .
	running    .     .     .        @heir    .
	detached   @us   @us   .        .        .
	theirs     BUSY  BUSY  .        .        .
	completed  .     .     done     @nobody  withheld,@nobody
	cancelled  .     .     done     @nobody  .
	unknown    .     .     done     @nobody  withheld,@nobody`
)

func tableEvents() map[string]persist.Event {
	completed := persist.Outcome{State: protocol.CallCompleted, Result: &persist.Result{}}
	return map[string]persist.Event{
		"ask":         {Kind: persist.Asked},
		"settle":      {Kind: persist.Settled},
		"start":       {Kind: persist.Started},
		"finish":      {Kind: persist.Finished, Outcome: completed},
		"mark":        {Kind: persist.Finished},
		"orphan":      {Kind: persist.Orphaned},
		"expire":      {Kind: persist.Expired},
		"interrupt":   {Kind: persist.Stopped, Reason: protocol.ReasonInterrupted},
		"close":       {Kind: persist.Stopped, Reason: protocol.ReasonClosed},
		"lose":        {Kind: persist.Stopped, Reason: protocol.ReasonLost},
		"entrust":     {Kind: persist.Entrusted},
		"promote":     {Kind: persist.Promoted, JobID: "job_a"},
		"disown":      {Kind: persist.Disowned, Reason: protocol.ReasonLost},
		"lose-worker": {Kind: persist.Orphaned, Dead: hired},
		"stop-job":    {Kind: persist.Stopped, Reason: protocol.ReasonJobStopped},
		"take":        {Kind: persist.TakenOver},
		"join":        {Kind: persist.Joined},
		"deliver":     {Kind: persist.Delivered},
		"release":     {Kind: persist.Released},
		"retract":     {Kind: persist.Retracted},
	}
}

// verdict names a refusal as the tables do.
func verdict(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, protocol.Busy):
		return "BUSY"
	case errors.Is(err, protocol.Conflict):
		return "NO"
	}
	return err.Error()
}

func cell(r persist.Record, e persist.Event) string {
	e.By = us
	e.Heir = heir
	e.At = time.Unix(2, 0)
	e.Call = r.Call
	next, err := persist.Next(r, e)
	if err != nil {
		return verdict(err)
	}
	var changes []string
	if next.State != r.State {
		changes = append(changes, string(next.State))
	}
	if r.Stored() && next.Delivery != r.Delivery {
		changes = append(changes, string(next.Delivery))
	}
	if r.Stored() && next.Owner != r.Owner {
		names := map[persist.Owner]string{persist.Nobody: "nobody", us: "us", them: "them", heir: "heir"}
		changes = append(changes, "@"+names[next.Owner])
	}
	return cmp.Or(strings.Join(changes, ","), ".")
}

func TestNextFollowsItsTables(t *testing.T) {
	for _, table := range []string{movesTable, stopsTable, jobsTable, programsTable, handoversTable} {
		lines := strings.Split(strings.TrimSpace(table), "\n")
		for _, line := range lines[1:] {
			row := strings.Fields(line)
			for i, name := range strings.Fields(lines[0]) {
				record, isRecord := situations()[row[0]]
				event, isEvent := tableEvents()[name]
				if got := cell(record, event); got != row[i+1] || !isRecord || !isEvent {
					t.Errorf("%s, %s: got %s, want %s", row[0], name, got, row[i+1])
				}
			}
		}
	}
}

// model is a call as docs/guarantees.md and docs/stored-format.md describe it. It
// shares no code with [persist.Next].
type model struct {
	state         protocol.CallState
	reason        protocol.Reason
	result        *persist.Result
	delivery      persist.Delivery
	owner, origin persist.Owner
	recovery      persist.Recovery
	turn, cwd     string
	approver      string
	nested        bool
	ran, effects  bool
	refused       bool
	blocks        bool
}

func modelOf(r persist.Record) model {
	return model{
		state:    r.State,
		reason:   r.Reason,
		result:   r.Result,
		delivery: r.Delivery,
		owner:    r.Owner,
		origin:   r.Origin,
		recovery: r.Recovery,
		turn:     r.TurnID,
		cwd:      r.Cwd,
		approver: r.ApprovedBy,
		nested:   r.Parent != persist.Digest{},
		ran:      !r.BeganAt.IsZero(),
		effects:  r.Started,
		refused:  r.Refused,
		blocks:   r.Blocks,
	}
}

func (m *model) in(states ...protocol.CallState) bool { return slices.Contains(states, m.state) }
func (m *model) parked() bool                         { return m.in("waiting", "ready") }
func (m *model) open() bool                           { return m.in("waiting", "ready", "running") }
func (m *model) ended() bool                          { return m.state != "" && !m.open() }

func (m *model) survives() bool {
	switch {
	case m.nested || !m.open():
		return false
	case m.effects:
		return m.parked() && m.recovery == persist.Replay
	}
	return true
}

// refusal returns the verdict on an event, which is "" if it is allowed.
func (m *model) refusal(e persist.Event) string {
	ownersOnly := e.Kind == persist.Asked || e.Kind == persist.Started || e.Kind == persist.Finished
	takes := e.Kind == persist.TakenOver || e.Kind == persist.Joined
	allowed := true
	switch {
	case m.state == "" && !ownersOnly:
		return "NO"
	case m.state != "" && m.owner != e.By && (ownersOnly || takes && m.owner != persist.Nobody):
		return "BUSY"
	case e.Kind == persist.Asked:
		allowed = !m.ended()
	case e.Kind == persist.Settled:
		allowed = m.in("waiting")
	case e.Kind == persist.Started:
		readsAgain := m.in("running") && m.recovery == persist.Rerun && e.Call.Recovery == persist.Rerun
		allowed = m.in("", "ready") || readsAgain
	case e.Kind == persist.Finished:
		allowed = !m.ended() && (e.Outcome.Result == nil || e.Outcome.State.Ended())
	}
	if !allowed {
		return "NO"
	}
	return ""
}

// step takes an event that is allowed.
func (m *model) step(e persist.Event) {
	if m.state == "" {
		m.giveTo(e.By)
		m.enter(e.Call)
		m.recovery = e.Call.Recovery
		m.cwd = e.Call.Cwd
	}
	mine := m.owner == e.By
	free := mine || m.owner == persist.Nobody
	switch kind := e.Kind; {
	case kind == persist.Asked:
		m.state = "waiting"
	case kind == persist.Settled:
		m.state = "ready"
	case kind == persist.Started && !m.in("running"):
		m.start(e)
	case kind == persist.Finished:
		m.finish(e)
	case kind == persist.Stopped && e.Reason == protocol.ReasonLost && mine && m.open():
		m.lose(e.Heir)
	case kind == persist.Stopped && e.Reason != protocol.ReasonLost && free && m.open():
		m.stop(e.Reason)
	case kind == persist.Stopped && e.Reason == protocol.ReasonInterrupted && free && m.delivery == persist.Owed:
		m.delivery = persist.Withheld
	case kind == persist.Orphaned && m.open() && !m.survives():
		m.cutOff(protocol.ReasonLost)
	case kind == persist.Orphaned && m.in("running"):
		m.state = "ready"
	case kind == persist.Expired && m.parked() && m.owner == persist.Nobody:
		m.cutOff(protocol.ReasonExpired)
	case kind == persist.Joined && m.open():
		m.owner = e.By
		m.enter(e.Call)
	case kind == persist.Joined, kind == persist.TakenOver:
		m.owner = e.By
	case kind == persist.Delivered && m.ended() && free:
		m.delivery = persist.Done
	case kind == persist.Released && mine && m.open():
		m.giveTo(e.Heir)
	case kind == persist.Released && mine:
		m.giveTo(persist.Nobody)
	case kind == persist.Retracted && mine && m.ended() && m.effects:
		m.delivery = persist.Withheld
		m.giveTo(persist.Nobody)
	case kind == persist.Blocked && m.ended():
		m.blocks = true
	case kind == persist.Unblocked:
		m.blocks = false
	}
}

func (m *model) giveTo(owner persist.Owner) {
	m.owner = owner
	m.origin = owner
}

// enter puts the call where a request for it came from.
func (m *model) enter(request persist.Call) {
	m.turn = request.TurnID
	m.nested = request.Parent != persist.Digest{}
	m.delivery = persist.Owed
	if m.nested {
		m.delivery = persist.Withheld
	}
	if m.nested && request.Recovery == persist.Rerun {
		m.delivery = persist.Done
	}
}

func (m *model) start(e persist.Event) {
	m.state = "running"
	m.ran = true
	m.cwd = e.Call.Cwd
	m.approver = cmp.Or(e.ApprovedBy, m.approver)
	switch {
	case e.Call.Recovery != persist.Rerun:
		m.effects = true
		m.recovery = e.Call.Recovery
	case m.effects:
		m.recovery = persist.Replay
	default:
		m.recovery = persist.Rerun
	}
}

func (m *model) finish(e persist.Event) {
	m.approver = cmp.Or(e.ApprovedBy, m.approver)
	if e.Outcome.Result == nil {
		m.cutOff(protocol.ReasonUnrecorded)
		return
	}
	m.state = e.Outcome.State
	m.result = e.Outcome.Result
	m.blocks = m.effects && m.in("unknown")
	if e.Outcome.Refused {
		m.refused = true
		m.delivery = persist.Done
	}
}

func (m *model) cutOff(reason protocol.Reason) {
	m.reason = reason
	m.blocks = m.effects
	m.state = "cancelled"
	if m.ran {
		m.state = "unknown"
	}
}

func (m *model) lose(heir persist.Owner) {
	if m.survives() {
		m.giveTo(heir)
		return
	}
	m.cutOff(protocol.ReasonLost)
	m.letGoUnlessDelivered()
}

func (m *model) stop(reason protocol.Reason) {
	m.cutOff(reason)
	if !m.nested {
		m.delivery = persist.Done
	}
	if !m.nested && m.effects {
		m.delivery = persist.Withheld
	}
	m.letGoUnlessDelivered()
}

func (m *model) letGoUnlessDelivered() {
	if m.delivery != persist.Done {
		m.giveTo(persist.Nobody)
	}
}

// life is the life of one call, in which random things happen.
type life struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	record persist.Record
	model  model
	// owners are the live processes. lastOwner is the last name given to a process or an heir.
	owners    [3]persist.Owner
	lastOwner persist.Owner
	history   []string
	// runner is the process in which the call last ran with effects.
	runner persist.Owner
	seen   map[string]bool
}

func pick[T any](l *life, choices ...T) T { return choices[l.random.IntN(len(choices))] }

func (l *life) newOwner() persist.Owner {
	l.lastOwner++
	return l.lastOwner
}

func (l *life) require(ok bool, rule string) {
	l.t.Helper()
	if !ok {
		const report = "seed %d: %s\n%s\nrecord %+v\nmodel  %+v"
		l.t.Fatalf(report, l.seed, rule, strings.Join(l.history, "\n"), modelOf(l.record), l.model)
	}
}

func (l *life) randomEvent() persist.Event {
	e := persist.Event{
		Kind:       persist.EventKind(l.random.IntN(int(kinds))),
		By:         pick(l, l.owners[:]...),
		ApprovedBy: pick(l, "", "ada", "bo"),
		Reason:     pick(l, protocol.ReasonLost, protocol.ReasonInterrupted, protocol.ReasonClosed),
		Heir:       l.newOwner(),
	}
	// Most events are the owner's and keep the call open, so that it has a long life.
	if l.random.IntN(2) == 0 {
		e.Kind = pick(l, persist.Asked, persist.Settled, persist.Started, persist.TakenOver)
	}
	if slices.Contains(l.owners[:], l.record.Owner) && l.random.IntN(4) > 0 {
		e.By = l.record.Owner
	}
	e.Call = persist.Call{
		Key:       persist.Digest{byte(l.random.Uint32())},
		Arguments: json.RawMessage(`{"n":1}`),
		TurnID:    pick(l, "first", "second"),
		Cwd:       pick(l, "/a", "/b"),
		Parent:    persist.Digest{pick[byte](l, 0, 0, 0, 1)},
		Recovery:  pick(l, persist.Never, persist.Replay, persist.Rerun),
		Caller:    &protocol.Caller{Type: protocol.CallerDirect},
	}
	e.Outcome = persist.Outcome{
		State:   pick(l, protocol.CallStates()...),
		Result:  pick(l, nil, &persist.Result{}, &persist.Result{Structured: json.RawMessage(`1`), Success: true}),
		Refused: l.random.IntN(5) == 0,
	}
	return e
}

// live has random events happen. As in a store, a call is reconciled as soon as its owner is dead.
func (l *life) live() {
	for i := range l.owners {
		l.owners[i] = l.newOwner()
	}
	for range 30 {
		e := l.randomEvent()
		if e.Kind == persist.Orphaned {
			l.owners[slices.Index(l.owners[:], e.By)] = l.newOwner()
		} else {
			l.happen(e)
		}
		if l.record.Owner != persist.Nobody && !slices.Contains(l.owners[:], l.record.Owner) {
			l.happen(persist.Event{Kind: persist.Orphaned, By: l.owners[0]})
			l.record.Owner = persist.Nobody
			l.model.owner = persist.Nobody
		}
	}
}

func (l *life) happen(e persist.Event) {
	e.At = time.Unix(int64(len(l.history)+1), 0)
	l.history = append(l.history, fmt.Sprintf("kind %d by %d, %s, to %s", e.Kind, e.By, e.Reason, l.record.State))
	before := l.record
	input := pointees(before, e)
	after, err := persist.Next(before, e)
	l.record = after
	l.require(pointees(before, e) == input, "Next must not change its input")
	l.require(verdict(err) == l.model.refusal(e), fmt.Sprint("the model disagrees with the error ", err))
	if err != nil {
		l.require(reflect.DeepEqual(after, before), "a refused event must return the record as it was")
		l.seen[verdict(err)] = true
		return
	}
	l.model.step(e)
	l.require(modelOf(after) == l.model, "the record must be what the model says")
	if modelOf(after) != modelOf(before) {
		l.seen[fmt.Sprint("kind ", e.Kind)] = true
		l.seen[string(after.State)] = true
	}
	if before.Stored() {
		l.checkWhatLasts(before, e)
	}
	l.checkEffects(before, e)
	l.checkSurvives(e.At)
}

// pointees describes what [persist.Next] could change, although it is given copies.
func pointees(r persist.Record, e persist.Event) string {
	ofRecord := fmt.Sprint(r.Result, r.Caller, string(r.Arguments))
	return ofRecord + fmt.Sprint(e.Outcome.Result, e.Call.Caller, string(e.Call.Arguments))
}

func (l *life) checkWhatLasts(before persist.Record, e persist.Event) {
	after := l.record
	l.require(after.Key == before.Key && after.CreatedAt.Equal(before.CreatedAt), "a call must keep its identity")
	l.require(before.BeganAt.IsZero() || after.BeganAt.Equal(before.BeganAt), "a call must begin once")
	l.require(after.Started || !before.Started, "an effect must not be forgotten")
	l.require(after.State == before.State || after.MovedAt.Equal(e.At), "a move must have its time")
	if before.State.Ended() {
		same := after.State == before.State && after.Result == before.Result && after.Reason == before.Reason
		l.require(same && after.MovedAt.Equal(before.MovedAt), "an ended call must keep its outcome")
	}
}

// checkEffects holds a call to its promise: it has effects in one process only, unless
// its tool may be replayed from a question.
func (l *life) checkEffects(before persist.Record, e persist.Event) {
	if e.Kind != persist.Started || !l.record.Started {
		return
	}
	if l.runner != persist.Nobody {
		l.require(before.State == protocol.CallReady, "a call with effects must go on only after a question")
	}
	if l.runner != persist.Nobody && l.runner != e.By {
		l.require(before.Recovery == persist.Replay, "only a Replay may start in a second process")
		l.seen["replay"] = true
	}
	l.runner = e.By
}

// checkSurvives tries both ways in which a call loses its process.
func (l *life) checkSurvives(now time.Time) {
	r := l.record
	l.require(r.Survives() == l.model.survives(), "the model disagrees with Survives")
	if r.Owner == persist.Nobody {
		return
	}
	orphaned, orphanErr := persist.Next(r, persist.Event{Kind: persist.Orphaned, At: now})
	lose := persist.Event{Kind: persist.Stopped, Reason: protocol.ReasonLost, By: r.Owner, Heir: -1, At: now}
	lost, loseErr := persist.Next(r, lose)
	l.require(orphanErr == nil && loseErr == nil, "any call may lose its process")
	l.require(orphaned.Open() == r.Survives(), "Orphaned must do what Survives says")
	l.require(lost.Open() == r.Survives(), "Stopped as lost must do what Survives says")
	l.require(orphaned.State != protocol.CallRunning, "no call runs on in a dead process")
	if r.Survives() {
		l.require(lost.Owner == lose.Heir, "a call that is lost must go to the heir")
	} else {
		l.require(lost.State == orphaned.State && lost.Reason == orphaned.Reason, "losing a call must be like dying")
	}
}

func TestNextAgreesWithAModel(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(1000) {
		l := life{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), seen: seen}
		l.live()
	}
	want := []string{"BUSY", "NO", "replay"}
	for kind := range kinds {
		want = append(want, fmt.Sprint("kind ", kind))
	}
	for _, state := range protocol.CallStates() {
		want = append(want, string(state))
	}
	for _, name := range want {
		if !seen[name] {
			t.Errorf("no life had %s", name)
		}
	}
}
