package proxy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sandbox is Codex's sandbox policy. A permission profile is reported as one too.
type sandbox struct {
	Type            string   `json:"type"`
	WritableRoots   []string `json:"writableRoots"`
	ExcludeSlashTmp bool     `json:"excludeSlashTmp"`
	ExcludeTmpdir   bool     `json:"excludeTmpdirEnvVar"`
}

// writableRoots lists what a workspace-write turn may write. env is Codex's environment.
//
// It is empty for the other sandboxes. A read-only agent writes nothing, and one
// with no sandbox can do all that its user can, wherever the state is.
func (s settings) writableRoots(env []string) []string {
	if s.Sandbox.Type != "workspaceWrite" {
		return nil
	}
	// Codex leaves the thread's own cwd out of the policy's roots.
	roots := slices.Concat([]string{s.folder(), s.Cwd}, localOf(s.Environments).Roots, s.Sandbox.WritableRoots)
	if !s.Sandbox.ExcludeSlashTmp {
		roots = append(roots, "/tmp")
	}
	if !s.Sandbox.ExcludeTmpdir {
		roots = append(roots, variable(env, "TMPDIR"))
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) })
}

// variable reads from an environment. A nil one is this process's.
func variable(env []string, name string) string {
	if env == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// rootHolding returns the first of the roots that holds a file, or a link on the way
// to it: whoever can replace that link can replace the file. It is "" if there is none.
func rootHolding(roots []string, file string) string {
	if len(roots) == 0 {
		return ""
	}
	steps := stepsTo(file)
	for _, root := range roots {
		info, err := os.Stat(root)
		if err == nil && slices.ContainsFunc(steps, func(step os.FileInfo) bool { return os.SameFile(step, info) }) {
			return root
		}
	}
	return ""
}

// stepsTo returns a file and each folder that is passed on the way to it, through links too.
func stepsTo(file string) []os.FileInfo {
	var steps []os.FileInfo
	seen := map[string]bool{}
	for todo := []string{file}; len(todo) > 0; todo = todo[1:] {
		path := todo[0]
		if seen[path] {
			continue
		}
		seen[path] = true
		todo = append(todo, filepath.Dir(path))
		if info, err := os.Stat(path); err == nil {
			steps = append(steps, info)
		}
		if target := linkTarget(path); target != "" {
			todo = append(todo, target)
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil { // a target may have ".." after a link
			todo = append(todo, resolved)
		}
	}
	return steps
}

// linkTarget returns the absolute path that a symbolic link holds, or "" for anything else.
func linkTarget(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	if filepath.IsAbs(target) {
		return target
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return ""
	}
	return filepath.Join(folder, target)
}
