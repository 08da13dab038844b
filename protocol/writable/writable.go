// Package writable tells whether someone who can write some folders can replace a file, and
// whether a file is being written.
package writable

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// ErrOpenForWriting is why [TakeLease] fails.
var ErrOpenForWriting = errors.New("a process has it open for writing")

// RootOf returns the first of the roots that holds a file, or a link on the way
// to it: whoever can replace that link can replace the file. It is "" if there is none.
func RootOf(roots []string, file string) string {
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

// SameFile reports whether two paths lead to one file or folder.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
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
