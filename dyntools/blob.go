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
	if !x.storable || !slices.ContainsFunc(items, large) {
		return nil
	}
	if stored := x.live.ToolReturned(); !stored {
		return nil
	}
	blobs, err := putLarge(x.rt.store, items)
	if err != nil {
		x.rt.options.Log.Warn().Err(err).Str("tool", x.tool.name).
			Msg("large content could not be put beside the journal")
		return nil
	}
	return blobs
}

func putLarge(store persist.Blobs, items []protocol.ContentItem) (*resultBlobs, error) {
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

// withBlobs reads the blobs of a recorded outcome back into it.
func (s shaper) withBlobs(o engine.Outcome) engine.Outcome {
	o.Result.Items = slices.Clone(o.Result.Items)
	for i, item := range o.Result.Items {
		mediaType, sum, ok := persist.BlobOf(item)
		if !ok {
			continue
		}
		if data, err := s.blobs.ReadBlob(sum); err == nil {
			*urlOf(&o.Result.Items[i]) = dataURL(mediaType, data)
		} else {
			const lost = "[The result's %s content can no longer be read: %v]"
			o.Result.Items[i] = protocol.TextItem(fmt.Sprintf(lost, mediaType, err))
		}
	}
	return o
}

// cited returns how a stored call ended, and only says where its blobs are. A list of
// outcomes with their blobs may not fit in memory.
func (s shaper) cited(r *persist.Record) engine.Outcome {
	o := s.recorded(r)
	o.Result.Items = slices.Clone(o.Result.Items)
	for i, item := range o.Result.Items {
		if mediaType, sum, ok := persist.BlobOf(item); ok {
			o.Result.Items[i] = protocol.TextItem(fmt.Sprintf("[%s in %s]", mediaType, s.blobs.LocateBlob(sum)))
		}
	}
	return o
}
