package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/filewatch"
)

func TestScriptsShareOneBudget(t *testing.T) {
	dir := tree(t, "a", "123", "b", "456")
	var hashes hashCache
	budget := int64(5)
	_, err := hashes.of(filepath.Join(dir, "a"), &budget)
	expect(t, err, "<nil>")
	_, err = hashes.of(filepath.Join(dir, "b"), &budget)
	expect(t, err, "a config's scripts may have 512 MiB together")
}

func TestRememberedHashEndsWithAWrite(t *testing.T) {
	path := filepath.Join(tree(t, "a", "before"), "a")
	info, err := os.Stat(path)
	expect(t, err, "<nil>")
	mark := filewatch.MarkFrom(info)
	var hashes hashCache
	hashes.known.Store(path, knownHash{mark, "remembered"})
	hash, _ := hashes.of(path, new(int64(maxScriptBytes)))
	expect(t, hash, "remembered")

	for mark.Same(filewatch.MarkOf(path)) { // The file system's clock must tick first.
		expect(t, os.WriteFile(path, []byte("edited"), 0o600), "<nil>")
		expect(t, os.Chtimes(path, info.ModTime(), info.ModTime()), "<nil>")
	}
	if hash, _ = hashes.of(path, new(int64(maxScriptBytes))); len(hash) != 64 {
		t.Errorf("the hash is %q", hash)
	}
	if mark := filewatch.MarkOf(path); mark.ShowsWrites(1 << 50) {
		t.Error("a file that has just been written counts as left alone")
	}
}
