package dyntools

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// putBlobs returns nil if there is nothing to put, or if that fails. The record then
// takes the content itself.
func (x *execution) putBlobs(items []protocol.ContentItem) *persist.HeldBlobs {
	if !x.storable || !slices.ContainsFunc(items, persist.Large) || !x.live.ToolReturned() {
		return nil
	}
	blobs, err := persist.PutLarge(x.rt.store, items)
	if err != nil {
		x.rt.options.Log.Warn().Err(err).Str("tool", x.tool.name).
			Msg("large content could not be put beside the journal")
	}
	return blobs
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
			*item = item.WithURL(protocol.DataURL(mediaType, data))
		} else {
			*item = protocol.TextItem(fmt.Sprintf("[The result's %s content can no longer be read: %v]", mediaType, err))
		}
	}
	return o
}

func (s shaper) cited(r *persist.Record) engine.Outcome { return s.withBlobs(r, false) }
