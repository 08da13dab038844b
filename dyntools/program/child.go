package program

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

// child is an engine's process.
type child struct {
	process *procgroup.Process
	stdin   *os.File
	stdout  *os.File
	stderr  *dyntools.Capture // for reading once the process has ended
}

func (r *runner) start(call *dyntools.Call, zone string) (*child, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close() //nolint:errcheck // the child has its own copy
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close() //nolint:errcheck // the child has its own copy

	c := &child{stdin: stdin, stdout: stdout, stderr: call.NewCapture()}
	cmd := exec.Command(r.helper[0], r.helper[1:]...)
	cmd.Env = environment(zone)
	cmd.Stdin = childIn
	cmd.Stdout = childOut
	cmd.Stderr = c.stderr
	cmd.WaitDelay = call.Grace()
	c.process, err = r.keeper.StartShallow(cmd)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return c, nil
}

// kill gives no grace, since the engine has nothing to save.
func (c *child) kill() {
	c.process.Kill()
	_ = c.stdin.Close()
	_ = c.stdout.Close()
}

// exitReason says why the child ended: the first line of its stderr, or else its exit status.
func (c *child) exitReason() string {
	if line, _, _ := strings.Cut(strings.TrimSpace(c.stderr.Text().Text), "\n"); line != "" {
		return fmt.Sprintf("%.300s", line)
	}
	if err := c.process.Wait(); err != nil {
		return err.Error()
	}
	return "it ended early"
}
