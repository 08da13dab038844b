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
		if nearest != "" && dir == folder || exists(filepath.Join(dir, ".git")) {
			return nearest
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
