package shim

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
)

// replaceProcess waits for the program, since Windows cannot replace a process.
func replaceProcess(path string, args, env []string) (exitCode int, err error) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // The console sends Ctrl-C to the program too.
	cmd := exec.Command(path, args...)
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 1, fmt.Errorf("start %s: %w", path, err)
	}
	return 0, nil
}
