package persist

import (
	"context"
	"encoding/hex"
	"fmt"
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

const blobScheme = "content:"

// BlobURL returns what stands for a data URL in a stored [Result].
func BlobURL(mediaType string, sum Digest) string {
	return fmt.Sprintf("%s%s;sha256,%x", blobScheme, mediaType, sum)
}

// BlobOf reports whether an item has a [BlobURL], and returns its parts.
func BlobOf(item protocol.ContentItem) (mediaType string, sum Digest, ok bool) {
	rest, ok := strings.CutPrefix(item.ImageURL+item.AudioURL, blobScheme)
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
