package soak

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

var full = flag.Bool("full", false, "make a million calls, and try the limits that are slow to reach")

const (
	kib = 1 << 10
	mib = 1 << 20
)

// process is the binary in a folder of its own, under caps on memory and time.
type process struct {
	*sidecar.Process
	t   *testing.T
	dir string
	ids int
}

// launch runs the binary in dir, with the config there. The kernel refuses it
// more bytes of data than memory, which ends a Go program, and kills it after
// that much processor time. Threads' stacks count as data, so they are kept small.
func launch(t *testing.T, dir string, memory int, cpu time.Duration, args ...string) *process {
	t.Helper()
	return launchWith(t, "", dir, memory, cpu, args...)
}

// launchTraced also has the collector report on stderr, in pieces that may land
// in the middle of the process's own lines.
func launchTraced(t *testing.T, dir string, memory int, cpu time.Duration, args ...string) *process {
	t.Helper()
	return launchWith(t, "gctrace=1", dir, memory, cpu, args...)
}

func launchWith(t *testing.T, debug, dir string, memory int, cpu time.Duration, args ...string) *process {
	t.Helper()
	script := fmt.Sprintf(`ulimit -s 1024 && ulimit -d %d && ulimit -t %.0f && exec "$@"`, memory/kib, cpu.Seconds())
	cmd := exec.Command("sh", append([]string{"-c", script, "sh", sidecar.Binary(t)}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "TOOLSIDECAR_CONFIG="+filepath.Join(dir, "config.toml"),
		"TOOLSIDECAR_STATE="+filepath.Join(dir, "state.db"), "GODEBUG="+debug, "GOMAXPROCS=2")
	started, err := sidecar.Start(cmd)
	check(t, err)
	p := &process{Process: started, t: t, dir: dir}
	t.Cleanup(func() {
		if p.Close(); t.Failed() {
			t.Logf("stderr:\n%.2000s", gcLine.ReplaceAllString(p.Stderr(), ""))
		}
	})
	return p
}

func folder(t *testing.T, config string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o600))
	return dir
}

func (p *process) next() sidecar.Message {
	p.t.Helper()
	for range sized(0, 4) { // a gigabyte can take a busy machine longer than one wait
		if !errors.Is(p.Peek(), os.ErrDeadlineExceeded) {
			break
		}
	}
	m, err := p.Next()
	check(p.t, err)
	return m
}

// resident returns the bytes in memory that no file backs.
func (p *process) resident() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	check(p.t, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var size int
	_, err = fmt.Sscan(rest, &size)
	check(p.t, err)
	return size * kib
}

func request(id, method, params string) string {
	return `{"id":"` + id + `","method":"` + method + `","params":` + params + "}\n"
}

func call(id, thread, turn, tool, arguments string) string {
	return request(id, "item/tool/call", `{"threadId":"`+thread+`","turnId":"`+turn+`","callId":"`+id+`","tool":"`+tool+`","arguments":`+arguments+`}`)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *process) write(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	check(p.t, err)
}

// expect reads the next message, which must hold each of the texts.
func (p *process) expect(texts ...string) sidecar.Message {
	p.t.Helper()
	return p.skipTo("", texts...)
}

// skipTo is expect for the first message that holds the mark.
func (p *process) skipTo(mark string, texts ...string) sidecar.Message {
	p.t.Helper()
	m := p.next()
	for !strings.Contains(m.Line, mark) {
		m = p.next()
	}
	for _, text := range texts {
		if !strings.Contains(m.Line, text) {
			p.t.Fatalf("no %.100q in %.500s", text, m.Line)
		}
	}
	return m
}

func (p *process) exchange(line string, texts ...string) sidecar.Message {
	p.t.Helper()
	p.write(line)
	return p.expect(texts...)
}

func (p *process) file(name, text string) {
	check(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p *process) newID() string {
	p.ids++
	return fmt.Sprint("call-", p.ids)
}
