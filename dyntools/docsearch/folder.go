package docsearch

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

// keptSources is how many sources' indexes a tool's folder holds.
const keptSources = 4

// folder returns where the source's index is within the tool's folder. Each source has its
// own, because two configs that share a state may use one tool name for different sources.
// Neither may answer from the other's index or replace it.
func (c *collection) folder(toolDir string) string {
	return filepath.Join(toolDir, c.source.Identity())
}

// dropOldSources marks the folder own as just used, and removes the indexes of the sources
// that have gone longest without an init job. Failures are ignored: the next init job tries
// again.
func dropOldSources(toolDir, own string) {
	_ = os.Chtimes(own, time.Time{}, time.Now())
	entries, _ := os.ReadDir(toolDir)
	var others []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != filepath.Base(own) {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range others[min(keptSources-1, len(others)):] {
		_ = os.RemoveAll(filepath.Join(toolDir, old.Name()))
	}
}
