package notifier

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// rig is a state with one target, on synctest's clock.
type rig struct {
	*testing.T
	options Options
}

// withRig gives send the call of each notification.
func withRig(t *testing.T, send func(ctx context.Context, call string) error, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(filepath.Join(t.TempDir(), "state.db"), sqlite.Options{
			Agent:         "a",
			Subscriptions: persist.Subscriptions{"target": protocol.Topics()},
			Patience:      24 * time.Hour,
			Retention:     24 * time.Hour,
			LockTimeout:   time.Second,
		})
		if err != nil {
			t.Fatal(err)
		}
		queue := persist.NewQueue(store, time.Second)
		defer queue.Close() //nolint:errcheck // The state is thrown away.
		target := Target{ID: "target"}
		target.Send = func(ctx context.Context, n protocol.Notification) error { return send(ctx, n.Data.CallID) }
		test(&rig{t, Options{Store: store, Queue: queue, Targets: []Target{target}}})
	})
}

func (r *rig) ask(calls ...string) {
	for _, id := range calls {
		ask := &persist.Ask{First: true}
		ask.Call = persist.Call{ThreadID: "t", TurnID: "1", CallID: id, Tool: "deploy"}
		copy(ask.Call.Key[:], id)
		ask.Interaction.ID = id
		if err := r.options.Queue.Do(r.Context(), ask); err != nil {
			r.Fatal(err)
		}
	}
}

// outage fails every notification until a time, and the call "refused" for good.
type outage struct {
	lasts   time.Duration
	began   time.Time
	tries   int
	arrived chan string
}

func (o *outage) send(_ context.Context, call string) error {
	if o.tries++; o.tries == 1 {
		o.began = time.Now()
	}
	if time.Since(o.began) < o.lasts || call == "refused" {
		return errors.New("refused")
	}
	o.arrived <- call
	return nil
}

func TestABurstOfFailuresDoesNotPutOffTheRetry(t *testing.T) {
	o := &outage{lasts: time.Millisecond, arrived: make(chan string, 100)}
	withRig(t, o.send, func(r *rig) {
		r.ask("a", "b", "c", "d", "e", "f", "g", "h", "i", "j")
		n := Start(r.options)
		time.Sleep(2 * firstRetry)
		n.Close(0)
		if len(o.arrived) != 10 {
			r.Errorf("%d have arrived", len(o.arrived))
		}
	})
}

func TestALongOutageCostsFewTriesAndLeavesNoneBehindARefusedOne(t *testing.T) {
	o := &outage{lasts: 10 * time.Minute, arrived: make(chan string, 100)}
	withRig(t, o.send, func(r *rig) {
		r.ask("old")
		n := Start(r.options)
		time.Sleep(o.lasts - time.Second)
		r.ask("refused")
		time.Sleep(4 * slowestRetry)
		n.Close(0)
		if len(o.arrived) != 1 || o.tries > 60 {
			r.Errorf("%d have arrived, in %d tries", len(o.arrived), o.tries)
		}
	})
}

func TestATargetThatHangsCostsLaterProcessesLittle(t *testing.T) {
	hang := func(ctx context.Context, _ string) error {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	withRig(t, hang, func(r *rig) {
		r.ask("a")
		var waits []time.Duration
		for range 2 {
			began := time.Now()
			Start(r.options).Close(2 * time.Second)
			waits = append(waits, time.Since(began))
		}
		if !slices.Equal(waits, []time.Duration{2 * time.Second, retryPatience}) {
			r.Errorf("closing took %v", waits)
		}
	})
}

func TestDrainOutlastsATimeoutAndAPanic(t *testing.T) {
	tries := 0
	send := func(ctx context.Context, _ string) error {
		switch tries++; tries {
		case 1:
			<-ctx.Done()
		case 2:
			panic("broken")
		}
		return ctx.Err()
	}
	withRig(t, send, func(r *rig) {
		r.ask("a")
		Start(r.options).Drain(r.Context())
		if tries != 3 {
			r.Errorf("it was tried %d times", tries)
		}
	})
}
