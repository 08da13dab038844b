package codex

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestProxyFailsWithAStopUnwritten(t *testing.T) {
	r := newRig(t, plain)
	c := r.proxy()
	thread := c.newThread()
	turn, _ := c.askToDeploy(thread, "first")
	full := unix.Rlimit{Cur: 0, Max: unix.RLIM_INFINITY}
	r.check(unix.Prlimit(c.cmd.Process.Pid, unix.RLIMIT_FSIZE, &full, nil))
	c.request("turn/interrupt", object{"threadId": thread, "turnId": turn})
	c.awaitTurn("interrupted")
	r.check(c.stdin.Close())
	if code := c.exitCode(); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	contains(t, "the log", c.stderr.String(), "not stored", "could not be written")
	r.wantEffects()
}
