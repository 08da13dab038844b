package dyntools

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrStateFile is for a tool that refuses one of the [StateFiles].
var ErrStateFile = errors.New("it is part of toolsidecar's state, which no tool reads")

// StateFiles tells the state, and the secrets and folders beside it, from all
// other files. A tool that reads what a model or a source names should ask it.
// It knows a file by what it is and not by its name, so no link gets past it.
type StateFiles struct {
	// live are the paths that are looked at for each question, since they change.
	live    []string
	secrets string
	// stored are the files of the large folders, by size. They are listed once.
	stored map[int64][]fs.FileInfo
}

// StateFiles returns the files of the runtime's state. A call that no runtime made has none.
func (c *Call) StateFiles() *StateFiles {
	if c.execution == nil {
		return &StateFiles{}
	}
	return findStateFiles(c.execution.rt.statePath())
}

// StateFiles returns the files of the runtime's state. A job that no runtime made has none.
func (j *InitJob) StateFiles() *StateFiles { return findStateFiles(j.state) }

// statePath returns the state file as it was named.
func (rt *Runtime) statePath() string { return cmp.Or(rt.options.State, rt.file) }

// findStateFiles follows the table of paths in docs/stored-format.md.
func findStateFiles(state string) *StateFiles {
	if state == "" {
		return &StateFiles{}
	}
	stem := strings.TrimSuffix(state, filepath.Ext(state))
	digests := digestFolder(state)
	state = followLinks(state)
	folders := []string{
		stem + ".mcp", digests, state + "-content", state + "-tools", state + "-scratch", state + "-owners",
		state + "-output", stem + ".trust",
	}
	s := &StateFiles{secrets: stem + ".secrets", stored: map[int64][]fs.FileInfo{}}
	s.live = append([]string{state, state + "-wal", state + "-shm", state + "-stamp", s.secrets}, folders...)
	for _, folder := range folders {
		// What cannot be listed here cannot be read by a tool either.
		_ = fs.WalkDir(os.DirFS(folder), ".", s.addStored)
	}
	return s
}

func (s *StateFiles) addStored(_ string, entry fs.DirEntry, err error) error {
	if err != nil {
		return nil
	}
	if info, err := entry.Info(); err == nil {
		s.stored[info.Size()] = append(s.stored[info.Size()], info)
	}
	return nil
}

// Has reports whether a file or a folder is part of the state. Take info from the
// file once it is open, since a link may change between a look and the opening.
func (s *StateFiles) Has(info fs.FileInfo) bool {
	paths := slices.Clone(s.live)
	secrets, _ := os.ReadDir(s.secrets) // There may be none.
	for _, secret := range secrets {
		paths = append(paths, filepath.Join(s.secrets, secret.Name()))
	}
	for _, path := range paths {
		if own, err := os.Stat(path); err == nil && os.SameFile(own, info) {
			return true
		}
	}
	return slices.ContainsFunc(s.stored[info.Size()], func(own fs.FileInfo) bool {
		// The times tell a new file that has the number of one that was removed.
		return os.SameFile(own, info) && own.ModTime().Equal(info.ModTime())
	})
}
