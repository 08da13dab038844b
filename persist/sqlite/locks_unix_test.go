//go:build linux || darwin

package sqlite_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
)

// probeLocks runs in another process, and checks the bytes that SQLite's file format has it lock.
func probeLocks(t *testing.T, path string) {
	for _, l := range []struct {
		meaning, suffix string
		offset          int64
	}{
		{"the database is in use", "", 0x40000002},
		{"the log is being written", "-shm", 120},
		{"the index is in use", "-shm", 128},
	} {
		file, err := os.Open(path + l.suffix)
		storetest.Check(t, err)
		probe := unix.Flock_t{Type: unix.F_WRLCK, Start: l.offset, Len: 1}
		storetest.Check(t, unix.FcntlFlock(file.Fd(), unix.F_GETLK, &probe))
		storetest.Check(t, file.Close())
		if probe.Type == unix.F_UNLCK {
			t.Errorf("no lock says that %s", l.meaning)
		}
	}
}

// A tool of this process reads the state's files in the middle of a transaction.
func TestLocksOutliveAClosedDescriptor(t *testing.T) {
	const variable = "SQLITE_TEST_PROBED_STATE"
	if path := os.Getenv(variable); path != "" { // This is the child.
		probeLocks(t, path)
		return
	}
	p := launch(t, newFile(t))
	p.peer().Die()
	p.Ask(named("a"))
	storetest.Check(t, p.WhileLocked("a", func() {
		for _, suffix := range []string{"", "-wal", "-shm"} {
			_, err := os.ReadFile(p.path + suffix)
			storetest.Check(t, err)
		}
		probe := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		probe.Env = append(os.Environ(), variable+"="+p.path)
		out, err := probe.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v: %s", err, out)
		}
	}))
	p.Die()
	if _, err := os.Stat(p.path + "-wal"); err == nil {
		t.Error("the last connection left its log")
	}
}
