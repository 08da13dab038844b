//go:build unix

package procgroup

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// never is a grace that a test must not wait for.
const never = time.Hour

func TestMain(m *testing.M) {
	if mode := os.Getenv("PROCGROUP_HOST"); mode != "" {
		host(mode)
	}
	goleak.VerifyTestMain(m)
}

// host starts a group and waits to be killed. The group holds its stdout.
func host(mode string) {
	keeper := New()
	start := func(script string) *Process {
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
		p, err := keeper.Start(cmd)
		if err != nil {
			panic(err)
		}
		return p
	}
	const stubborn = `(trap '' TERM; echo ready; exec sleep 600) & `
	switch mode {
	case "running":
		start(stubborn + "wait")
	case "starting": // as if killed before the start has returned
		cmd := exec.Command("sh", "-c", stubborn+"wait")
		cmd.Stdout = os.Stdout
		if _, err := keeper.reaper.announce(cmd); err != nil || cmd.Start() != nil {
			panic(err)
		}
	case "stopping":
		p := start(stubborn + "read go")
		p.hold() // as a Stop does while it waits
		_, _ = os.Stdout.WriteString("ready\n")
		<-p.Done()
	case "reaper killed":
		start(stubborn + "wait")
		_ = keeper.reaper.shell.Process.Kill()
		_, _ = keeper.reaper.shell.Process.Wait()
		<-start("true").Done()
	case "exited":
		<-start(`exec 3<&0; (echo ready; read line <&3; echo "$line") &`).Done()
	}
	_, _ = os.Stdout.WriteString("ready\n")
	time.Sleep(never)
}

// family is a script whose every process holds one pipe, so that the pipe's end
// shows that none of them is left.
type family struct {
	t     *testing.T
	input io.WriteCloser
	lines *bufio.Reader
}

func attach(t *testing.T, cmd *exec.Cmd, start func() error) *family {
	t.Helper()
	stdin, input, err1 := os.Pipe()
	output, stdout, err2 := os.Pipe()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if err := errors.Join(err1, err2, start(), stdin.Close(), stdout.Close(), output.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), output.Close() })
	return &family{t, input, bufio.NewReader(output)}
}

func startScript(t *testing.T, script string) (*Keeper, *Process, *family) {
	t.Helper()
	keeper, cmd := New(), exec.Command("sh", "-c", script)
	t.Cleanup(func() {
		if err := keeper.Close(); err != nil {
			t.Error(err)
		}
	})
	var p *Process
	f := attach(t, cmd, func() (err error) {
		p, err = keeper.Start(cmd)
		return err
	})
	f.expect("ready")
	return keeper, p, f
}

func (f *family) expect(want string) {
	f.t.Helper()
	if line, err := f.lines.ReadString('\n'); line != want+"\n" {
		f.t.Fatalf("read %q, %v; want %q", line, err, want)
	}
}

func (f *family) expectGone() {
	f.t.Helper()
	if rest, err := io.ReadAll(f.lines); err != nil || len(rest) > 0 {
		f.t.Fatalf("the group is not gone: read %q, %v", rest, err)
	}
}

func signalOf(p *Process) syscall.Signal {
	if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); ok {
		return exit.Sys().(syscall.WaitStatus).Signal()
	}
	return 0
}

func TestWaitMayBeRepeated(t *testing.T) {
	_, p, _ := startScript(t, "echo ready; exit 3")
	for range 2 {
		if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || exit.ExitCode() != 3 {
			t.Fatalf("Wait = %v", p.Wait())
		}
	}
	p.Stop(never)
}

func TestStopEndsWithTheGroup(t *testing.T) {
	_, p, f := startScript(t, "sh -c 'echo ready; exec sleep 600' & wait")
	p.Stop(never)
	f.expectGone()
	if got := signalOf(p); got != syscall.SIGTERM {
		t.Errorf("ended by %v", got)
	}
}

func TestStopLetsAChildCleanUp(t *testing.T) {
	_, p, f := startScript(t, `exec 3<&0; sh -c 'trap "read go <&3; echo cleaned; exit" TERM; echo ready; while :; do sleep 0.01; done' 2>/dev/null & wait`)
	stopped := make(chan struct{})
	go func() { p.Stop(never); close(stopped) }()
	<-p.Done()
	f.input.Close()
	f.expect("cleaned")
	<-stopped
	f.expectGone()
}

func TestStopKillsWhatIgnoresIt(t *testing.T) {
	for name, script := range map[string]string{
		"leader": "trap '' TERM; echo ready; sleep 600",
		"child":  "(trap '' TERM; echo ready; exec sleep 600) & wait",
	} {
		t.Run(name, func(t *testing.T) {
			_, p, f := startScript(t, script)
			p.Stop(20 * time.Millisecond)
			f.expectGone()
		})
	}
}

func TestStopReachesASuspendedGroup(t *testing.T) {
	_, p, f := startScript(t, "trap 'echo cleaned; exit' TERM; echo ready; while :; do :; done")
	if err := syscall.Kill(-p.group.id, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	p.Stop(never)
	f.expect("cleaned")
}

func TestKillCutsAStopShort(t *testing.T) {
	_, p, f := startScript(t, "(trap '' TERM; echo ready; exec sleep 600) & wait")
	stopped := make(chan struct{})
	go func() { p.Stop(never); close(stopped) }()
	<-p.Done()
	p.Kill()
	<-stopped
	f.expectGone()
}

func TestChildrenOutliveANormalExit(t *testing.T) {
	keeper, p, f := startScript(t, `exec 3<&0; (echo ready; read line <&3; echo "$line") &`)
	if err := errors.Join(p.Wait(), keeper.Close()); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(f.input, "alive\n")
	f.expect("alive")
}

func TestStopAfterExitReachesChildren(t *testing.T) {
	_, p, f := startScript(t, "(echo ready; exec sleep 600) &")
	<-p.Done()
	p.Stop(never)
	f.expectGone()
}

func TestClose(t *testing.T) {
	keeper, p, f := startScript(t, "trap '' TERM; sleep 600 & echo ready; wait")
	if err := keeper.Close(); err != nil {
		t.Fatal(err)
	}
	f.expectGone()
	if got := signalOf(p); got != syscall.SIGKILL {
		t.Errorf("ended by %v", got)
	}
	if _, err := keeper.Start(exec.Command("true")); !errors.Is(err, ErrClosed) {
		t.Errorf("Start after Close = %v", err)
	}
}

func TestStartTakesTheCallersSettingsAndKeepsErrors(t *testing.T) {
	keeper := New()
	defer func() { _ = keeper.Close() }()
	if _, err := keeper.Start(exec.Command(t.TempDir() + "/missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing program gives %v", err)
	}
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p, err := keeper.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	if p.Stop(never); signalOf(p) != syscall.SIGTERM {
		t.Errorf("one that asked for a group itself ended with %v", p.Wait())
	}
}

func TestGroupsDieWithTheirHost(t *testing.T) {
	for _, mode := range []string{"starting", "running", "stopping", "reaper killed", "exited"} {
		t.Run(mode, func(t *testing.T) {
			if mode == "starting" && runtime.GOOS != "linux" {
				t.Skip("it takes /proc")
			}
			cmd := exec.Command(os.Args[0])
			cmd.Env, cmd.Stderr = append(os.Environ(), "PROCGROUP_HOST="+mode), os.Stderr
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			f := attach(t, cmd, cmd.Start)
			kill := func() {
				if cmd.ProcessState == nil {
					_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its whole group, as a supervisor would
					_ = cmd.Wait()
				}
			}
			defer kill()
			if f.expect("ready"); mode == "stopping" {
				f.expect("ready") // a leader that ends before the hold lets its group go
				_, _ = io.WriteString(f.input, "go\n")
			}
			f.expect("ready")
			if kill(); mode == "exited" {
				_, _ = io.WriteString(f.input, "alive\n")
				f.expect("alive")
			}
			f.expectGone()
		})
	}
}

// BenchmarkStart alternates with a bare exec, and reports the ratio of the two.
func BenchmarkStart(b *testing.B) {
	keeper := New()
	defer func() { _ = keeper.Close() }()
	program, err := exec.LookPath("true")
	if err != nil {
		b.Fatal(err)
	}
	var bare, kept time.Duration
	for b.Loop() {
		begin := time.Now()
		bareErr := exec.Command(program).Run()
		middle := time.Now()
		p, err := keeper.Start(exec.Command(program))
		if err != nil || bareErr != nil || p.Wait() != nil {
			b.Fatal(err, bareErr)
		}
		bare, kept = bare+middle.Sub(begin), kept+time.Since(middle)
	}
	b.ReportMetric(float64(kept)/float64(bare), "x-bare")
}
