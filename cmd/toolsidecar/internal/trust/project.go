package trust

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/protocol/gitroot"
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
	top := cmp.Or(gitroot.Of(folder), folder)
	for ; ; folder = filepath.Dir(folder) {
		path := filepath.Join(folder, config.ProjectFile)
		if _, err := os.Lstat(path); err == nil {
			return path
		}
		if folder == top {
			return ""
		}
	}
}
