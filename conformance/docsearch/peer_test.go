//go:build unix

package docsearch

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// peer returns the first of the programs that is installed.
func peer(t *testing.T, programs ...string) string {
	t.Helper()
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			path, err = filepath.Abs(path)
			check(t, err)
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("a real peer is missing: %s", programs[0])
	}
	t.Skipf("a real peer is missing (make test installs it): %s", programs[0])
	return ""
}

// freePorts returns ports that were free together a moment ago.
func freePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close() //nolint:errcheck // nothing was accepted
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// runPeer starts a server in dir, and returns once ready succeeds.
func runPeer(t *testing.T, dir string, ready func() error, command ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = dir, log, log, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	check(t, cmd.Start())
	exited := make(chan struct{})
	go func() { _, _ = cmd.Wait(), log.Close(); close(exited) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if <-exited; t.Failed() {
			said, _ := os.ReadFile(log.Name())
			t.Logf("the peer's log ends:\n%s", said[max(len(said)-4000, 0):])
		}
	})
	for late := time.After(2 * time.Minute); ; {
		if err = ready(); err == nil {
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-exited:
		case <-late:
		}
		t.Fatalf("the peer did not start: %v", err)
	}
}
