//go:build unix

package conformance

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// The job prints each time that it is let through its gate, first its worker's process id.
const gatedJobConfig = `[tools.job]
type = "command"
background = true
background_after = "10ms"
timeout = "1m"
command = ["sh", "-c", 'exec 9<gate; read _ <&9; printf "$PPID "; read _ <&9; echo done']
`

func TestFollowEndsWithTheJob(t *testing.T) {
	for ending, want := range map[string]string{"exit": "done\n", "stop": "", "worker dies": ""} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			if got := followUntil(t, ending); got != want {
				t.Errorf("it ends with %q, want %q", got, want)
			}
		})
	}
}

// followUntil follows a job from before its first byte, ends it, and returns what was printed last.
func followUntil(t *testing.T, ending string) string {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	binary := sidecar.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), sidecar.Patience)
	defer cancel()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, binary, append(args, "--config", "config.toml", "--state", "state.db")...)
		cmd.Dir = dir
		return cmd
	}
	check(os.WriteFile(filepath.Join(dir, "config.toml"), []byte(gatedJobConfig), 0o600))
	check(syscall.Mkfifo(filepath.Join(dir, "gate"), 0o600))
	gate, err := os.OpenFile(filepath.Join(dir, "gate"), os.O_RDWR, 0)
	check(err)
	defer func() { _ = gate.Close() }() // That ends the job, whatever has gone wrong.

	serve, err := sidecar.Start(command("serve"))
	check(err)
	defer serve.Close()
	check(serve.Send(1, "item/tool/call", map[string]string{"threadId": "t", "turnId": "u", "callId": "c", "tool": "job"}))
	handle, err := serve.Next()
	check(err)
	job := regexp.MustCompile(`job_\w+`).FindString(handle.Line)
	check(command("output", job).Run())

	follow := command("output", job, "--follow")
	pipe, err := follow.StdoutPipe()
	check(err)
	check(follow.Start())
	printed := bufio.NewReader(pipe)
	fmt.Fprintln(gate)
	var worker int
	_, err = fmt.Fscanf(printed, "%d", &worker)
	check(err)
	_, err = printed.Discard(len(" "))
	check(err)
	switch ending {
	case "exit":
		fmt.Fprintln(gate)
	case "stop":
		check(command("jobs", "stop", job).Run())
	default:
		check(syscall.Kill(worker, syscall.SIGKILL))
	}
	rest, err := io.ReadAll(printed)
	check(err)
	check(follow.Wait())
	return string(rest)
}
