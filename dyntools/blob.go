package dyntools

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxInline is the longest data URL that a call's record holds itself. A longer one
// is kept as a blob.
const maxInline = 16 << 10

// dataURL allocates once, as data may be large.
func dataURL(mediaType string, data []byte) string {
	var text strings.Builder
	text.Grow(len("data:;base64,") + len(mediaType) + base64.StdEncoding.EncodedLen(len(data)))
	text.WriteString("data:" + mediaType + ";base64,")
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	_, _ = encoder.Write(data) // A Builder does not fail.
	_ = encoder.Close()
	return text.String()
}

func urlOf(item *protocol.ContentItem) *string {
	if item.Type == protocol.InputAudio {
		return &item.AudioURL
	}
	return &item.ImageURL
}

func large(item protocol.ContentItem) bool { return len(*urlOf(&item)) > maxInline }

// resultBlobs are the large images and sounds of an outcome. They are an [engine.Blobs].
type resultBlobs struct {
	persist.BlobHold
	urls []string // They are what the record has for each large item, in order.
}

// putBlobs returns nil if there is nothing to put, or if that fails. The record then
// takes the content itself.
func (x *execution) putBlobs(items []protocol.ContentItem) engine.Blobs {
	if !x.storable || !slices.ContainsFunc(items, large) || !x.live.ToolReturned() {
		return nil
	}
	blobs, err := putLarge(x.rt.store, items)
	if err != nil {
		x.rt.options.Log.Warn().Err(err).Str("tool", x.tool.name).
			Msg("large content could not be put beside the journal")
	}
	return blobs
}

func putLarge(store persist.Blobs, items []protocol.ContentItem) (engine.Blobs, error) {
	hold, err := store.HoldBlobs()
	if err != nil {
		return nil, err
	}
	blobs := &resultBlobs{BlobHold: hold}
	for _, item := range items {
		if !large(item) {
			continue
		}
		mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(*urlOf(&item), "data:"), ";base64,")
		data, _ := base64.StdEncoding.DecodeString(encoded) // dataURL made it.
		sum, err := hold.Put(data)
		if err != nil {
			hold.Release()
			return nil, err
		}
		blobs.urls = append(blobs.urls, persist.BlobURL(mediaType, sum))
	}
	return blobs, nil
}

func (b *resultBlobs) Refer(result persist.Result) persist.Result {
	urls := b.urls
	result.Items = slices.Clone(result.Items)
	for i, item := range result.Items {
		if large(item) {
			*urlOf(&result.Items[i]) = urls[0]
			urls = urls[1:]
		}
	}
	return result
}

// withBlobs returns how a stored call ended. With read, its blobs are read back into it.
// Otherwise it only says where they are, since a list of outcomes may not fit in memory.
func (s shaper) withBlobs(r *persist.Record, read bool) engine.Outcome {
	o := s.recorded(r)
	o.Result.Items = slices.Clone(o.Result.Items)
	for i := range o.Result.Items {
		item := &o.Result.Items[i]
		mediaType, sum, ok := persist.BlobOf(*item)
		if !ok {
			continue
		}
		if !read {
			*item = protocol.TextItem(fmt.Sprintf("[%s in %s]", mediaType, s.blobs.LocateBlob(sum)))
		} else if data, err := s.blobs.ReadBlob(sum); err == nil {
			*urlOf(item) = dataURL(mediaType, data)
		} else {
			*item = protocol.TextItem(fmt.Sprintf("[The result's %s content can no longer be read: %v]", mediaType, err))
		}
	}
	return o
}

func (s shaper) cited(r *persist.Record) engine.Outcome { return s.withBlobs(r, false) }
