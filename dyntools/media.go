package dyntools

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxInline is the longest data URL that a row of the journal holds itself.
const maxInline = 16 << 10

// dataURL allocates once, as data may be large.
func dataURL(mediaType string, data []byte) string {
	var url strings.Builder
	url.Grow(len("data:;base64,") + len(mediaType) + base64.StdEncoding.EncodedLen(len(data)))
	url.WriteString("data:" + mediaType + ";base64,")
	encoder := base64.NewEncoder(base64.StdEncoding, &url)
	_, _ = encoder.Write(data) // a Builder does not fail
	_ = encoder.Close()
	return url.String()
}

func urlOf(item *protocol.ContentItem) *string {
	if item.Type == protocol.InputAudio {
		return &item.AudioURL
	}
	return &item.ImageURL
}

func large(item protocol.ContentItem) bool { return len(*urlOf(&item)) > maxInline }

// stowage is the large images and sounds of an outcome, put in files for its row
// to refer to. A nil one has none.
type stowage struct {
	hold *persist.Hold
	urls []string // what the row has for each large item, in order
}

// stow runs on the job's goroutine. If files cannot be written it returns nil, and
// the row takes the content.
func (j *job) stow(items []protocol.ContentItem) *stowage {
	if !j.storable || !slices.ContainsFunc(items, large) {
		return nil
	}
	j.returned()
	j.rt.mu.Lock()
	stored := j.record.exists && j.phase != stopped
	j.rt.mu.Unlock()
	if !stored {
		return nil
	}
	s, err := j.rt.stow(items)
	if err != nil {
		j.rt.options.Log.Warn().Err(err).Str("tool", j.tool.name).Msg("large content could not be put beside the journal")
	}
	return s
}

func (rt *Runtime) stow(items []protocol.ContentItem) (*stowage, error) {
	hold, err := rt.store.Hold()
	if err != nil {
		return nil, err
	}
	s := &stowage{hold: hold}
	for _, item := range items {
		if !large(item) {
			continue
		}
		mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(*urlOf(&item), "data:"), ";base64,")
		data, _ := base64.StdEncoding.DecodeString(encoded) // dataURL made it
		sum, err := hold.Put(data)
		if err != nil {
			hold.Release()
			return nil, err
		}
		s.urls = append(s.urls, persist.ContentURL(mediaType, sum))
	}
	return s, nil
}

// referring returns the result as its row holds it.
func (s *stowage) referring(result persist.Result) persist.Result {
	if s == nil {
		return result
	}
	urls := s.urls
	result.Items = slices.Clone(result.Items)
	for i := range result.Items {
		if large(result.Items[i]) {
			*urlOf(&result.Items[i]), urls = urls[0], urls[1:]
		}
	}
	return result
}

// release follows the queueing of the row, if there is to be one.
func (s *stowage) release() {
	if s != nil {
		s.hold.Release()
	}
}

// refers reports whether a recorded outcome has content in files.
func (o outcome) refers() bool {
	return o.recorded && slices.ContainsFunc(o.result.Items, func(item protocol.ContentItem) bool {
		_, _, ok := persist.ParseContentURL(*urlOf(&item))
		return ok
	})
}

// resolved returns a recorded outcome with what replace makes of each reference.
func (o outcome) resolved(replace func(item protocol.ContentItem, mediaType string, sum persist.Digest) protocol.ContentItem) outcome {
	o.result.Items = slices.Clone(o.result.Items)
	for i, item := range o.result.Items {
		if mediaType, sum, ok := persist.ParseContentURL(*urlOf(&item)); ok {
			o.result.Items[i] = replace(item, mediaType, sum)
		}
	}
	return o
}

// replay delivers a recorded outcome with its content. The lead's task stands for
// the goroutine that runs it.
func (j *job) replay(o outcome) {
	o = o.resolved(func(item protocol.ContentItem, mediaType string, sum persist.Digest) protocol.ContentItem {
		data, err := j.rt.store.ReadContent(sum)
		if err != nil {
			return protocol.TextItem(fmt.Sprintf("[The result's %s content can no longer be read: %v]", mediaType, err))
		}
		*urlOf(&item) = dataURL(mediaType, data)
		return item
	})
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	j.deliverLocked(o)
}

// cite names the files of a recorded outcome, since a page of them may not fit in memory.
func (rt *Runtime) cite(o outcome) outcome {
	return o.resolved(func(_ protocol.ContentItem, mediaType string, sum persist.Digest) protocol.ContentItem {
		return protocol.TextItem(fmt.Sprintf("[%s in %s]", mediaType, rt.store.ContentPath(sum)))
	})
}

// sweeper removes unused content in the background, one sweep at a time.
type sweeper struct {
	cancel  context.CancelFunc // nil between sweeps; guarded by rt.mu
	running sync.WaitGroup
}

func (rt *Runtime) sweepLocked() {
	s := &rt.upkeep.sweeper
	if s.cancel != nil || rt.upkeep.stopped {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.running.Go(func() {
		defer cancel()
		err := rt.store.Sweep(ctx)
		rt.mu.Lock()
		defer rt.mu.Unlock()
		if s.cancel = nil; err != nil && !rt.upkeep.stopped {
			rt.warnLocked(err, "unused content could not be removed")
		}
	})
}

// stopSweeping follows stopUpkeep.
func (rt *Runtime) stopSweeping() {
	rt.mu.Lock()
	if cancel := rt.upkeep.sweeper.cancel; cancel != nil {
		cancel()
	}
	rt.mu.Unlock()
	rt.upkeep.sweeper.running.Wait()
}
