//go:build linux || darwin

package persist

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const probedState = "PERSIST_TEST_PROBED_STATE"

// TestProbeLocks is the other process of TestLocksOutliveAClosedDescriptor.
func TestProbeLocks(t *testing.T) {
	path := os.Getenv(probedState)
	if path == "" {
		t.Skip("another test runs it")
	}
	locks := []struct {
		name, suffix string
		offset       int64
	}{
		{"the database is in use", "", sharedStart},
		{"the log is being written", "-shm", firstIndexLock},
		{"the index is in use", "-shm", lastIndexLock},
	}
	for _, l := range locks {
		file, err := os.Open(path + l.suffix)
		check(t, err)
		probe := unix.Flock_t{Type: unix.F_WRLCK, Start: l.offset, Len: 1}
		check(t, unix.FcntlFlock(file.Fd(), unix.F_GETLK, &probe))
		check(t, file.Close())
		if probe.Type == unix.F_UNLCK {
			t.Errorf("no lock says that %s", l.name)
		}
	}
}

// A tool of this process reads the state's files in the middle of a transaction.
func TestLocksOutliveAClosedDescriptor(t *testing.T) {
	p := launch(t, newPath(t))
	launch(t, p.path).die()
	p.do(func(tx *Tx) error {
		if err := tx.Start(named("a"), ""); err != nil {
			return err
		}
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if _, err := os.ReadFile(p.path + suffix); err != nil {
				return err
			}
		}
		probe := exec.Command(os.Args[0], "-test.run=^TestProbeLocks$", "-test.v")
		probe.Env = append(os.Environ(), probedState+"="+p.path)
		out, err := probe.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v: %s", err, out)
		}
		return nil
	})
	p.die()
	if _, err := os.Stat(p.path + "-wal"); err == nil {
		t.Error("the last connection left its log")
	}
}
