package persist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// ToolDir returns the path of a tool's lasting folder. The sum in its name tells
// agents apart, and names that differ only in case.
func (s *Store) ToolDir(tool string) string {
	sum := sha256.Sum256([]byte(tool + "/" + s.options.Agent))
	return filepath.Join(s.file+"-tools", fmt.Sprintf("%s-%x", tool, sum[:8]))
}

func (s *Store) scratchRoot() string { return s.file + "-scratch" }

// MakeScratch makes a private folder that is named for this process, so that
// another removes it if this one dies. The process must have an active job.
func (s *Store) MakeScratch() (string, error) {
	if err := os.MkdirAll(s.scratchRoot(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.scratchRoot(), fmt.Sprintf("%d-", s.owner.id))
}

// sweeper removes folders, which may take long, off the writer.
type sweeper struct {
	running sync.WaitGroup // [Store.Close] waits for it
	mu      sync.Mutex
	folders map[string]bool // those being removed
	waiting []func()
}

// sweepScratch begins to remove the scratch folders of dead processes, of any
// agent. One that stays is tried again the next time.
func (s *Store) sweepScratch() {
	entries, _ := os.ReadDir(s.scratchRoot())
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), "-")
		if id, err := strconv.ParseInt(name, 10, 64); err == nil && id != s.owner.id {
			if alive, err := s.owner.alive(id); err == nil && !alive {
				s.sweeper.begin(filepath.Join(s.scratchRoot(), entry.Name()), os.RemoveAll)
			}
		}
	}
}

func (w *sweeper) begin(folder string, remove func(string) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders[folder] {
		return
	} else if w.folders == nil {
		w.folders = map[string]bool{}
	}
	w.folders[folder] = true
	w.running.Go(func() {
		_ = remove(folder)
		for _, f := range w.end(folder) {
			f()
		}
	})
}

func (w *sweeper) end(folder string) (due []func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.folders, folder); len(w.folders) == 0 {
		due, w.waiting = w.waiting, nil
	}
	return due
}

// AfterSweep calls f once the scratch folders that [Tx.ReconcileInit] has found are
// gone: at once, or else on another goroutine.
func (s *Store) AfterSweep(f func()) {
	w := &s.sweeper
	w.mu.Lock()
	busy := len(w.folders) > 0
	if busy {
		w.waiting = append(w.waiting, f)
	}
	if w.mu.Unlock(); !busy {
		f()
	}
}
