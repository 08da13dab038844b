package shim

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"time"
)

// HandOver runs Codex in place of this process, with its streams and signals.
// Where a process can be replaced, it returns only if Codex cannot be started.
func HandOver(codex string, args, env []string) (exitCode int, err error) {
	if err := checkDepth(codex); err != nil {
		return 1, err
	}
	return replaceProcess(codex, args, env)
}

// IsCommand asks Codex whether a word is one of its commands, as a newer Codex may have. Otherwise it is a prompt.
func IsCommand(ctx context.Context, codex, word string) bool {
	if !regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`).MatchString(word) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, codex, "help", word)
	cmd.Env = Mark(os.Environ())
	cmd.WaitDelay = time.Second
	help, err := cmd.Output()
	return err == nil && bytes.Contains(help, []byte("Usage: codex"))
}
