package storetest

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func blobTests() []test {
	return []test{
		blobLastsWhileAnythingNamesIt,
		sweepRemovesABlobThatWasNeverNamed,
		artifactsAreFoundListedAndRemoved,
	}
}

func addingArtifact(id, thread string, blob persist.Digest) *persist.AddArtifact {
	artifact := protocol.Artifact{
		ID:        id,
		Filename:  "cat.png",
		MediaType: "image/png",
		Size:      7,
		Metadata:  map[string]string{"prompt": "a cat"},
		ThreadID:  thread,
		CallID:    "call",
		Tool:      "draw",
		CreatedAt: time.UnixMilli(1000).UTC(),
	}
	return &persist.AddArtifact{Artifact: persist.Artifact{Artifact: artifact, Blob: blob}}
}

func (p *Process) put(data string) (persist.BlobHold, persist.Digest) {
	p.t.Helper()
	hold, err := p.HoldBlobs()
	Check(p.t, err)
	sum, err := hold.Put([]byte(data))
	Check(p.t, err)
	Equal(p.t, sum, sha256.Sum256([]byte(data)))
	return hold, sum
}

// afterSweep sweeps, and returns what is left of a blob.
func (p *Process) afterSweep(sum persist.Digest) string {
	p.t.Helper()
	Check(p.t, p.SweepBlobs(p.t.Context()))
	data, err := p.ReadBlob(sum)
	if err != nil {
		return "nothing"
	}
	return string(data)
}

func blobLastsWhileAnythingNamesIt(t *testing.T, p *Process) {
	other := p.Peer(otherAgent)
	hold, sum := p.put("picture")
	Equal(t, other.afterSweep(sum), "picture") // Only the hold keeps it.

	image := protocol.ContentItem{Type: protocol.InputImage, ImageURL: persist.BlobURL("image/png", sum)}
	p.Start(Named("a"))
	p.Do(Finishing(Named("a"), &persist.Result{Items: []protocol.ContentItem{image, image}, Success: true}))
	hold.Release()
	Equal(t, p.afterSweep(sum), "picture")
	Equal(t, other.afterSweep(sum), "picture")

	other.Do(addingArtifact("art", "thread", sum))
	p.Later = 2 * Retention
	p.prune()
	Equal(t, p.afterSweep(sum), "picture")
	other.Do(&persist.RemoveArtifacts{IDs: []string{"art"}})
	Equal(t, p.afterSweep(sum), "nothing")
}

func sweepRemovesABlobThatWasNeverNamed(t *testing.T, p *Process) {
	hold, sum := p.put("never named")
	hold.Release()
	Equal(t, p.afterSweep(sum), "nothing")
}

func (p *Process) artifacts(thread string) string {
	p.t.Helper()
	var ids []string
	for _, a := range Get(p, &persist.ListArtifacts{ThreadID: thread}).Artifacts {
		ids = append(ids, a.ID)
	}
	return strings.Join(ids, " ")
}

func artifactsAreFoundListedAndRemoved(t *testing.T, p *Process) {
	first := addingArtifact("z", "thread", digest("z"))
	p.Do(first, addingArtifact("y", "second", digest("y")), addingArtifact("x", "thread", digest("x")))
	Equal(t, Get(p, &persist.ListArtifacts{ID: new("z")}).Artifacts[0], first.Artifact)
	p.refuses(&persist.ListArtifacts{ID: new("")}, protocol.NotFound)
	Equal(t, p.artifacts(""), "z y x")
	Equal(t, p.artifacts("thread"), "z x")

	other := p.Peer(otherAgent)
	Equal(t, other.artifacts(""), "")
	other.refuses(&persist.ListArtifacts{ID: new("z")}, protocol.NotFound)
	other.refuses(&persist.RemoveArtifacts{IDs: []string{"z"}}, protocol.NotFound)

	p.Do(&persist.RemoveArtifacts{IDs: []string{"z", "y"}})
	p.refuses(&persist.ListArtifacts{ID: new("z")}, protocol.NotFound)
	Equal(t, p.artifacts(""), "x")
}
