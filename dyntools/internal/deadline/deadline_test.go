package deadline

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimerKeepsItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, limit := range []time.Duration{0, time.Millisecond, time.Second, time.Hour} {
			began := time.Now()
			late := errors.New("late")
			ctx, cancel := WithTimeoutCause(t.Context(), limit, late)
			<-ctx.Done()
			cancel()
			if took := time.Since(began); took != limit || !errors.Is(context.Cause(ctx), late) {
				t.Errorf("a limit of %v ended after %v with %v", limit, took, context.Cause(ctx))
			}
		}
	})
}

func TestTimerCatchesUpAfterASuspension(t *testing.T) {
	const limit = time.Minute
	for _, asleep := range []time.Duration{limit - time.Millisecond, limit, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			expired := make(chan time.Time, 1)
			timer := AfterFunc(limit, func() { expired <- time.Now() })
			timer.timer.Reset(asleep) // it fires only when the process wakes
			woke := time.Now().Add(asleep)
			if after := (<-expired).Sub(woke); after != catchUp {
				t.Errorf("asleep for %v, it expired %v after waking", asleep, after)
			}
			if timer.Stop() {
				t.Error("Stop claims to have prevented the call")
			}
		})
	}
}
