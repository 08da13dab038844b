//go:build unix

package proxy

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"
)

// sweep reads the UI's process id, or a blank line once it has ended. The end
// of its input means that the relay is gone, however it went.
const sweep = `trap '' HUP INT TERM
while read -r line; do ui=$line; done
rm -f -- "$1"; rmdir -- "$2"
[ -n "$ui" ] && kill "$ui" || exit
for try in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; kill -0 "$ui" || break; done
[ "$try" = 10 ] && kill -9 "$ui"
printf %s "$3"`

// sweeper is a process that removes the socket and ends the UI if this one is
// killed. The UI must stay in the terminal's foreground group, so it cannot have
// one of its own as other children do.
type sweeper struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
}

func startSweeper(socket, folder string) (*sweeper, error) {
	cmd := exec.Command("/bin/sh", "-c", sweep, "toolsidecar-sweeper", socket, folder, resetModes)
	if term.IsTerminal(int(os.Stdout.Fd())) {
		cmd.Stdout = os.Stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the process that cleans up after the relay: %w", err)
	}
	return &sweeper{cmd, stdin}, nil
}

// watch names the UI, or with nil says that it has ended.
func (s *sweeper) watch(ui *os.Process) {
	if ui != nil {
		fmt.Fprint(s.stdin, ui.Pid)
	}
	fmt.Fprintln(s.stdin)
}

func (s *sweeper) close() {
	_ = s.stdin.Close()
	_ = s.cmd.Wait() // It fails when there is nothing left to do.
}
