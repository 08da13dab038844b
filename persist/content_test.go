package persist

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func (p *process) put(data string) (*Hold, Digest) {
	hold, err := p.Hold()
	check(p.t, err)
	sum, err := hold.Put([]byte(data))
	check(p.t, err)
	return hold, sum
}

// keeps sweeps, once p's holds are released, and checks whether content is left.
func (p *process) keeps(sum Digest, want bool) {
	p.t.Helper()
	p.do(func(*Tx) error { return nil })
	check(p.t, p.Sweep(p.t.Context()))
	if _, err := p.ReadContent(sum); (err == nil) != want {
		p.t.Fatalf("reading the content gave %v; should it be kept: %t", err, want)
	}
}

func TestContentLastsWhileAnythingNamesIt(t *testing.T) {
	p := launch(t, newPath(t))
	other := launch(t, p.path, func(o *Options) { o.Agent = "other" })
	hold, sum := p.put("picture")
	other.keeps(sum, true) // only the hold keeps it

	p.start(named("a"))
	p.do(func(tx *Tx) error {
		image := protocol.ContentItem{Type: protocol.InputImage, ImageURL: ContentURL("image/png", sum)}
		_, err := tx.Finish(named("a").Key, protocol.CallCompleted, Result{Items: []protocol.ContentItem{image, image}, Success: true}, "")
		return err
	})
	hold.Release()
	p.keeps(sum, true)
	other.keeps(sum, true)

	other.do(func(tx *Tx) error { return tx.AddArtifact(Artifact{protocol.Artifact{ID: "art"}, sum}) })
	p.later = 2 * retention
	get(p, (*Tx).Prune)
	p.keeps(sum, true)
	other.do(func(tx *Tx) error { return tx.RemoveArtifact("art") })
	p.keeps(sum, false)
}

func TestSweepRemovesWhatACrashLeft(t *testing.T) {
	p := launch(t, newPath(t))
	hold, sum := p.put("never named")
	hold.Release()
	for _, name := range []string{"partial-1", "notes.txt"} {
		check(t, os.WriteFile(filepath.Join(p.contentDir(), name), nil, 0o600))
	}
	p.keeps(sum, false)
	if left, _ := filepath.Glob(filepath.Join(p.contentDir(), "[np]*")); len(left) != 1 || filepath.Base(left[0]) != "notes.txt" {
		t.Fatalf("left are %q", left)
	}
}
