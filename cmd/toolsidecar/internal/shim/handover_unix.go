//go:build unix

package shim

import (
	"fmt"
	"syscall"
)

func replaceProcess(path string, args, env []string) (exitCode int, err error) {
	return 1, fmt.Errorf("start %s: %w", path, syscall.Exec(path, append([]string{path}, args...), env))
}
