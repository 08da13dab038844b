package connections

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/sys/atomicwriter"
)

func TestDraftOfACrashedWriteGoesWithItsRecord(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"a.json", "a.json1.json"} {
		// A write that is not closed leaves what a crash would.
		draft, err := atomicwriter.New(filepath.Join(folder, name), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = draft.Close() })
	}
	if err := removeFile(filepath.Join(folder, "a.json")); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(folder); len(left) != 1 {
		t.Errorf("want only the other record's draft, got %v", left)
	}
}
