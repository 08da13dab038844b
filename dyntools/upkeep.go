package dyntools

import (
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// pollInterval bounds how late an answer from another process is seen.
const pollInterval = 100 * time.Millisecond

// upkeep is the work that the state needs from time to time.
type upkeep struct {
	poll, prune *time.Timer
	sweeper     sweeper
	stopped     bool
}

func (rt *Runtime) startUpkeep() {
	rt.reconciled = rt.reconcile()
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.pruneLocked()
}

func (rt *Runtime) reconcile() *Pending[protocol.Reconciled] {
	p := query(rt, (*persist.Tx).Reconcile)
	p.Then(func(_ protocol.Reconciled, err error) {
		if err != nil {
			rt.options.Log.Warn().Err(err).Msg("what dead processes left could not be reconciled")
		}
	})
	return p
}

func (rt *Runtime) stopUpkeep() {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.upkeep.stopped = true
	stopTimer(rt.upkeep.poll)
	stopTimer(rt.upkeep.prune)
}

// laterLocked sets one of upkeep's timers, unless it is set.
func (rt *Runtime) laterLocked(timer **time.Timer, wait time.Duration, f func()) {
	if *timer != nil || rt.upkeep.stopped {
		return
	}
	*timer = rt.after(wait, func() {
		if *timer = nil; !rt.upkeep.stopped {
			f()
		}
	})
}

// pruneLocked removes what is past its time, a step at a time.
func (rt *Runtime) pruneLocked() {
	more := false
	rt.doLocked(func(tx *persist.Tx) (err error) {
		if _, err = tx.Reconcile(); err == nil {
			more, err = tx.Prune()
		}
		return err
	}, func(err error) {
		wait := min(max(min(rt.options.JournalRetention, rt.options.QuestionExpiry)/4, pollInterval), time.Hour)
		switch {
		case err != nil:
			rt.warnLocked(err, "old records could not be removed")
		case more:
			wait = time.Millisecond
		default:
			rt.sweepLocked()
		}
		rt.laterLocked(&rt.upkeep.prune, wait, rt.pruneLocked)
	})
}

// watchLocked polls for answers for as long as the state may have questions open.
func (rt *Runtime) watchLocked() {
	if len(rt.questions)+len(rt.unstored.notices) > 0 {
		rt.laterLocked(&rt.upkeep.poll, pollInterval, func() { rt.pollLocked(rt.watchLocked) })
	}
}

// pollLocked takes in the answers that other processes recorded, and the
// cancellations that were stored late. It then calls then. By that time all
// earlier store operations have had their callbacks.
func (rt *Runtime) pollLocked(then func()) {
	var answered []persist.Interaction
	var settled []protocol.Settled
	held := rt.heldNoticesLocked()
	rt.doLocked(func(tx *persist.Tx) (err error) {
		answered, err = tx.Answered()
		if err == nil {
			settled, err = tx.Settlements(held)
		}
		return err
	}, func(err error) {
		if err != nil {
			rt.warnLocked(err, "answers could not be read")
			then()
			return
		}
		for _, notice := range settled {
			rt.releaseNoticeLocked(notice)
		}
		for _, i := range answered {
			if q := rt.questions[i.ID]; q != nil {
				rt.settleLocked(q, i.Answer, "")
			}
		}
		then()
	})
}

// insistLocked is doLocked for a fact that memory has already acted on: see
// [persist.Store.Insist]. done may be nil.
func (rt *Runtime) insistLocked(run func(*persist.Tx) error, done func(error)) {
	rt.store.Insist(run, rt.insisted(done))
}

// recordStopLocked is insistLocked for a stop, which no answer or takeover may
// overtake.
func (rt *Runtime) recordStopLocked(run func(*persist.Tx) error, done func(error)) {
	rt.store.InsistFirst(run, rt.insisted(done))
}

func (rt *Runtime) insisted(done func(error)) func(error) {
	return func(err error) {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		rt.reportWriteLocked(err, done)
	}
}

func (rt *Runtime) reportWriteLocked(err error, done func(error)) {
	if err != nil {
		rt.warnLocked(err, "the state could not be written")
	}
	if done != nil {
		done(err)
	}
}

// warnLocked logs through the outbox, since a log may block.
func (rt *Runtime) warnLocked(err error, message string) {
	rt.postLocked(letter{run: func() { rt.options.Log.Warn().Err(err).Msg(message) }})
}
