//go:build unix

package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	_ "modernc.org/sqlite"
)

// writeExecutable keeps other tests from forking while the file is open: a child
// that held it would make running it fail with "text file busy".
func writeExecutable(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}

// openGate opens the FIFO of hold.sh. It fails with ENXIO if no process of that
// call lives.
func openGate(path string) (*os.File, error) {
	return os.OpenFile(path+".gate", os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

func release(path string) error {
	gate, err := openGate(path)
	if err != nil {
		return fmt.Errorf("the call does not run: %w", err)
	}
	_, err = gate.WriteString("\n")
	return errors.Join(err, gate.Close())
}

func awaitGone(path string) error {
	return eventually(func() error {
		gate, err := openGate(path)
		if errors.Is(err, syscall.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(fmt.Errorf("a process of %s still runs", path), gate.Close())
	})
}

func (s *script) release(args []string) { s.Check(release(s.MkAbs(args[0]))) }
func (s *script) gone(args []string)    { s.Check(awaitGone(s.MkAbs(args[0]))) }

func (s *script) effects(want []string) {
	got := strings.Fields(s.ReadFile("effects"))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.Fatalf("the effects are %q, want %q", got, want)
	}
}

func (s *script) replace(args []string) {
	content := s.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		s.Fatalf("%s does not hold %q", args[0], args[1])
	}
	s.Check(writeExecutable(s.MkAbs(args[0]), []byte(strings.ReplaceAll(content, args[1], args[2]))))
}

// toolsidecar wants the exit code 0, or with "!" the code 1.
func (s *script) toolsidecar(args []string) {
	want := "<nil>"
	if s.negated {
		want = "exit status 1"
	}
	if err := s.Exec(s.binary, args...); fmt.Sprint(err) != want {
		s.Fatalf("got %v, want %s", err, want)
	}
}

func (s *script) printed(args []string) error {
	s.toolsidecar(args[1:])
	return s.try(args[0], s.ReadFile("stdout"))
}

func (s *script) prints(args []string) { s.Check(s.printed(args)) }

func (s *script) await(args []string) {
	s.Check(eventually(func() error { return s.printed(args) }))
}

// sql prints the first column of each row.
func (s *script) sql(args []string) {
	ctx := context.Background()
	if s.state == nil {
		db, err := sql.Open("sqlite", s.Getenv("TOOLSIDECAR_STATE")+"?_pragma=busy_timeout(30000)")
		s.Check(err)
		conn, err := db.Conn(ctx)
		s.Check(err)
		s.state = conn
		s.Defer(func() { _, _ = conn.Close(), db.Close() })
	}
	rows, err := s.state.QueryContext(ctx, args[0])
	s.Check(err)
	defer rows.Close()
	for rows.Next() {
		var value string
		s.Check(rows.Scan(&value))
		fmt.Fprintln(s.Stdout(), value)
	}
	s.Check(rows.Err())
}
