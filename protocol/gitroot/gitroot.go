// Package gitroot finds the Git repository that holds a folder.
package gitroot

import (
	"os"
	"path/filepath"
)

// Of returns the root of the repository that holds an absolute folder, or "".
func Of(folder string) string {
	for !isRoot(folder) {
		parent := filepath.Dir(folder)
		if parent == folder {
			return ""
		}
		folder = parent
	}
	return folder
}

// isRoot looks for a .git that is a file, as a worktree's is, or a folder with a HEAD. An empty folder
// does not count: Codex's sandbox puts one into each writable root while a command runs.
func isRoot(folder string) bool {
	git := filepath.Join(folder, ".git")
	info, err := os.Stat(git)
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(git, "HEAD"))
	}
	return err == nil
}
