package initjob

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Folders are where init jobs work. They are on this machine, whatever the store.
type Folders struct {
	// Base begins the path of each.
	Base      string
	Agent     string
	Processes persist.Liveness
}

// Dir returns the path of a tool's lasting folder. The sum in its name tells
// agents apart, and names that differ only in case.
func (f Folders) Dir(tool string) string {
	sum := sha256.Sum256([]byte(tool + "/" + f.Agent))
	return filepath.Join(f.Base+"-tools", fmt.Sprintf("%s-%x", tool, sum[:8]))
}

func (f Folders) scratchRoot() string { return f.Base + "-scratch" }

// makeScratch makes a private folder that is named for this process, so that
// another removes it if this one dies. The process must have an active job.
func (f Folders) makeScratch() (string, error) {
	if err := os.MkdirAll(f.scratchRoot(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(f.scratchRoot(), fmt.Sprintf("%d-", f.Processes.Self()))
}

// sweep removes the scratch folders of dead processes, of any agent.
func (f Folders) sweep() { persist.RemoveFilesOfDead(f.scratchRoot(), f.Processes) }
