package trust

import (
	"os"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// FindProject returns the project's file that is nearest to a folder, or "". It looks up to the root of
// the folder's repository and, if that is in none, in the folder alone. The path has no link among its
// folders, so a project has only one.
func FindProject(folder string) string {
	folder, err := filepath.Abs(folder)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return ""
	}
	var nearest string
	for dir := folder; ; dir = filepath.Dir(dir) {
		if path := filepath.Join(dir, config.ProjectFile); nearest == "" && exists(path) {
			nearest = path
		}
		if nearest != "" && dir == folder || isRepositoryRoot(dir) {
			return nearest
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// isRepositoryRoot looks for a .git that is a file, as a worktree's is, or a folder with a HEAD. An empty folder
// does not count: Codex's sandbox puts one into each writable root while a command runs.
func isRepositoryRoot(dir string) bool {
	git := filepath.Join(dir, ".git")
	info, err := os.Stat(git)
	return err == nil && (!info.IsDir() || exists(filepath.Join(git, "HEAD")))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
