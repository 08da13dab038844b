//go:build unix

package conformance

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// host is a script's end of one sidecar.
type host struct {
	*sidecar.Process
	name      string
	unclaimed []sidecar.Message // read, and not yet expected
	replied   []string          // ids, in the order of their replies
	requests  int               // those whose ids the script did not choose
	deaf      bool              // stdout is closed, or stalled
}

func (s *script) host() *host {
	if s.current == nil {
		s.Fatalf("no sidecar has been started")
	}
	return s.current
}

func (s *script) start(args []string) {
	name := "sidecar"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	cmd := exec.Command(s.binary, append([]string{"serve"}, args...)...)
	if blocks := s.Getenv("FILE_BLOCKS"); blocks != "" {
		cmd = exec.Command("sh", append([]string{"-c", `ulimit -f "$0" && exec "$@"`, blocks}, cmd.Args...)...)
	}
	cmd.Dir = s.MkAbs(".")
	for _, variable := range []string{"PATH", "HOME", "TMPDIR", "TOOLSIDECAR_CONFIG", "TOOLSIDECAR_STATE", "PASSED", "WITHHELD"} {
		if value := s.Getenv(variable); value != "" {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	process, err := sidecar.Start(cmd)
	s.Check(err)
	s.Defer(process.Close)
	s.current = &host{Process: process, name: name}
	s.hosts[name] = s.current
}

func (s *script) use(args []string) {
	if s.current = s.hosts[args[0]]; s.current == nil {
		s.Fatalf("no sidecar is named %s", args[0])
	}
}

func (s *script) eof([]string) { s.Check(s.host().CloseInput()) }

func (s *script) signal(args []string) {
	signal, known := map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT}[args[0]]
	if !known {
		s.Fatalf("want TERM or INT")
	}
	s.Check(s.host().Signal(signal))
}

func (s *script) closeStdout([]string) {
	s.host().deaf = true
	s.Check(s.host().CloseOutput())
}

// stall leaves the sidecar in the middle of a reply that no pipe holds.
func (s *script) stall([]string) {
	s.quiet(nil)
	s.call([]string{"stall", "stall/stall", "echo", `{"text":"` + strings.Repeat("x", 512<<10) + `"}`})
	s.Check(s.host().Peek())
	s.host().deaf = true
}

func (s *script) crash([]string) {
	s.host().Close()
	s.checkClaimed()
}

func (s *script) exits(args []string) {
	h := s.host()
	for !h.deaf {
		if err := s.read(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			s.fail("waiting for the exit: %v", err)
		}
	}
	code, err := h.Wait()
	if err != nil || code != s.number(args[0]) {
		s.fail("exit code %d (%v), want %s", code, err, args[0])
	}
	s.checkClaimed()
	fmt.Fprint(s.Stderr(), h.Stderr())
}

func (s *script) finish([]string) {
	s.idle(nil)
	s.eof(nil)
	s.exits([]string{"0"})
}

// read adds a message to the unclaimed ones.
func (s *script) read() error {
	h := s.host()
	m, err := h.Next()
	if err != nil {
		return err
	}
	s.Logf("%s: %.600s", h.name, m.Line)
	h.deaf, h.unclaimed = false, append(h.unclaimed, m)
	if m.ID != nil {
		h.replied = append(h.replied, string(m.ID))
	}
	return nil
}

// claim takes the first message that fits, and reads until there is one.
func (s *script) claim(fits func(sidecar.Message) bool) sidecar.Message {
	h := s.host()
	for {
		if i := slices.IndexFunc(h.unclaimed, fits); i >= 0 {
			m := h.unclaimed[i]
			h.unclaimed = slices.Delete(h.unclaimed, i, i+1)
			return m
		}
		if err := s.read(); err != nil {
			s.fail("no such message came: %v", err)
		}
	}
}

// checkClaimed fails on a message that the script did not expect. It lets the
// notice of an accepted answer pass, which would follow nearly every submit,
// and those of an init job that has not ended, whose number depends on its speed.
func (s *script) checkClaimed() {
	for _, m := range s.host().unclaimed {
		_, notActive := match(`{"method":"tool/init/updated","params":{"completedAt":null}}`, m.Line)
		if _, err := match(`{"method":"interaction/settled","params":{"outcome":"accepted"}}`, m.Line); err != nil && notActive != nil {
			s.fail("unexpected message: %.600s", m.Line)
		}
	}
}

func (s *script) fail(format string, args ...any) {
	if log := s.host().Stderr(); log != "" {
		s.Logf("stderr of %s:\n%s", s.host().name, log)
	}
	s.Fatalf(format, args...)
}
