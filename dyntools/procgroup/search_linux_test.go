package procgroup

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestStopGivesAnEscapedProcessItsGrace(t *testing.T) {
	const step = `trap "echo cleaned; exit" TERM; echo ready; while :; do sleep 0.01; done`
	_, p, f := startScript(t, `(setsid sh -c '`+step+`' 2>/dev/null &); sleep 600`)
	p.Stop(never)
	f.expect("cleaned")
	f.expectGone()
}

func TestKillOutrunsAProcessThatKeepsForking(t *testing.T) {
	_, p, f := startScript(t, `setsid sh -c 'echo ready; for _ in $(seq 200); do setsid sleep 100 & done' & wait`)
	p.Kill()
	f.expectGone()
}

func TestShallowStopLeavesWhatLeftTheProcessGroup(t *testing.T) {
	keeper := New()
	defer func() { _ = keeper.Close() }()
	cmd := exec.Command("sh", "-c", `exec 3<&0; setsid sh -c 'echo ready; read line <&3; echo "$line"' & wait`)
	var p *Process
	f := attach(t, cmd, func() (err error) {
		p, err = keeper.StartShallow(cmd)
		return err
	})
	f.expect("ready")
	p.Stop(never)
	_, _ = io.WriteString(f.input, "alive\n")
	f.expect("alive")
}

// The test cannot make the kernel reuse an id. So it gives an ended group the id,
// and the past member, that a stranger's session now has.
func TestAReusedIDIsNotSignalled(t *testing.T) {
	_, ended, _ := startScript(t, "echo ready")
	<-ended.Done()
	_, stranger, f := startScript(t, `echo ready; read line; echo "$line"`)
	now, err := readStatus(stranger.group.id)
	if err != nil {
		t.Fatal(err)
	}
	past := member{pid: now.pid, started: now.started - 1}
	ended.group.id = now.pid
	ended.group.found[past] = true

	past.signal(syscall.SIGKILL)
	ended.Stop(time.Second)
	_, _ = io.WriteString(f.input, "alive\n")
	f.expect("alive")
}

func FuzzParseStatus(f *testing.F) {
	f.Add("sh")
	f.Add("a) Z 1 1 1\n(")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStatus(7, []byte(name)) // it must not panic
		line := fmt.Appendf(nil, "7 (%s) S 4 5 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0\n", name)
		got, err := parseStatus(7, line)
		want := status{member: member{pid: 7, started: 99}, parent: 4, group: 5, session: 6}
		if err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
