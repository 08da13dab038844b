package persist

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Blobs keep large content, which artifacts and results share. Each blob is named by
// its SHA-256 sum. The methods are safe for concurrent use.
type Blobs interface {
	// HoldBlobs returns the right to add blobs. A blob is put before the record that
	// names it is written, so nothing is swept while any process has a hold.
	HoldBlobs() (BlobHold, error)
	// ReadBlob returns the bytes that have a sum.
	ReadBlob(Digest) ([]byte, error)
	// LocateBlob tells a person where a blob is.
	LocateBlob(Digest) string
	// SweepBlobs removes the blobs that no record of any agent names. It may leave
	// them to a later sweep if there is a hold.
	SweepBlobs(context.Context) error
}

// BlobHold is the right to add blobs.
type BlobHold interface {
	// Put returns once data is on disk.
	Put(data []byte) (Digest, error)
	// Release is called once the records that name the blobs are written.
	Release()
}

// Large reports whether an item is an image or a sound that a record does not hold itself.
func Large(item protocol.ContentItem) bool { return len(item.URL()) > 16<<10 }

// HeldBlobs are the large items of a result whose record is not written yet. It may be nil.
type HeldBlobs struct {
	hold BlobHold
	urls map[string]string // It maps each data URL to its [BlobURL].
}

// PutLarge keeps the large items as blobs.
func PutLarge(store Blobs, items []protocol.ContentItem) (*HeldBlobs, error) {
	hold, err := store.HoldBlobs()
	if err != nil {
		return nil, err
	}
	held := &HeldBlobs{hold: hold, urls: map[string]string{}}
	for _, item := range items {
		if !Large(item) {
			continue
		}
		mediaType, encoded := item.Media()
		data, _ := base64.StdEncoding.DecodeString(encoded) // The runtime has encoded it.
		sum, err := hold.Put(data)
		if err != nil {
			hold.Release()
			return nil, err
		}
		held.urls[item.URL()] = BlobURL(mediaType, sum)
	}
	return held, nil
}

// Refer returns a result as its record holds it.
func (b *HeldBlobs) Refer(result Result) *Result {
	if b != nil {
		result.Items = slices.Clone(result.Items)
		for i, item := range result.Items {
			if Large(item) {
				result.Items[i] = item.WithURL(b.urls[item.URL()])
			}
		}
	}
	return &result
}

// Release is called once that record is written, or will never be.
func (b *HeldBlobs) Release() {
	if b != nil {
		b.hold.Release()
	}
}

const blobScheme = "content:"

// BlobURL returns what stands for a data URL in a stored [Result].
func BlobURL(mediaType string, sum Digest) string {
	return fmt.Sprintf("%s%s;sha256,%x", blobScheme, mediaType, sum)
}

// BlobOf reports whether an item has a [BlobURL], and returns its parts.
func BlobOf(item protocol.ContentItem) (mediaType string, sum Digest, ok bool) {
	rest, ok := strings.CutPrefix(item.URL(), blobScheme)
	if !ok {
		return "", sum, false
	}
	mediaType, name, _ := strings.Cut(rest, ";sha256,")
	sum, ok = ParseDigest(name)
	return mediaType, sum, ok
}

// ParseDigest reads a sum that is written in hexadecimal.
func ParseDigest(text string) (sum Digest, ok bool) {
	decoded, err := hex.DecodeString(text)
	copy(sum[:], decoded)
	return sum, err == nil && len(decoded) == len(sum)
}

// Blobs returns the blobs to which the result refers. The result may be nil.
func (r *Result) Blobs() (sums []Digest) {
	if r == nil {
		return nil
	}
	for _, item := range r.Items {
		if _, sum, ok := BlobOf(item); ok {
			sums = append(sums, sum)
		}
	}
	return sums
}
