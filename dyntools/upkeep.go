package dyntools

import (
	"context"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

// startUpkeep removes old records and unused blobs, now and from time to time. The first
// removal is queued before it returns, so no list shows what is past its time.
func startUpkeep(queue *persist.Queue, blobs persist.Blobs, options Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	interval := min(options.JournalRetention, options.QuestionExpiry) / 4
	interval = min(max(interval, 100*time.Millisecond), time.Hour)
	warn := func(err error, text string) {
		if err != nil && ctx.Err() == nil {
			options.Log.Warn().Err(err).Msg(text)
		}
	}
	prune := &persist.Prune{}
	pruned := queue.Begin(prune)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			err := <-pruned
			warn(err, "old records could not be removed")
			wait := interval
			if err == nil && prune.More {
				wait = time.Millisecond // Other processes get their turn in between.
			} else if err == nil {
				warn(blobs.SweepBlobs(ctx), "unused content could not be removed")
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			queue.Begin(&persist.Reconcile{}) // If it fails, so does the next command.
			pruned = queue.Begin(prune)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
