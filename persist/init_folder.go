package persist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// sweepScratch removes the scratch folders of dead processes, of any agent. One
// that stays is tried again the next time.
func (s *Store) sweepScratch() {
	entries, _ := os.ReadDir(s.scratchRoot())
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), "-")
		if id, err := strconv.ParseInt(name, 10, 64); err == nil && id != s.owner.id {
			if alive, err := s.owner.alive(id); err == nil && !alive {
				_ = os.RemoveAll(filepath.Join(s.scratchRoot(), entry.Name()))
			}
		}
	}
}
