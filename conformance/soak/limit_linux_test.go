package soak

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const (
	succeeded = `"success":true`
	failed    = `"success":false`
	tooLarge  = `"too_large"`
	// base is the cap on memory for a limit that is small itself.
	base = 192 * mib
)

// limit is tried just below and far above, in a process that must then still answer.
type limit struct {
	name   string
	slow   bool     // only with -full
	config string   // goes before the tools of its table
	door   []string // serve, if nil
	memory int      // the cap, beyond base
	try    func(p *process)
}

func tryLimits(t *testing.T, tools string, limits []limit) {
	t.Parallel()
	for _, l := range limits {
		t.Run(l.name, func(t *testing.T) {
			if l.slow && !*full {
				t.Skip("slow; run with -full")
			}
			t.Parallel()
			if l.door == nil {
				l.door = []string{"serve"}
			}
			p := launch(t, folder(t, l.config+"\n"+tools), base+l.memory, cpuCap(), l.door...)
			l.try(p)
			if l.door[0] == "proxy" { // which is in front of cat
				p.exchange(`{"method":"last"}`+"\n", "last")
			} else {
				p.write(`{"jsonrpc":"2.0","id":"last","method":"ping"}` + "\n")
				p.skipTo(`"id":"last"`)
			}
			// The kernel may grant the one allocation that crosses the cap.
			peak, err := sidecar.PeakMemory(p.Pid())
			check(t, err)
			if t.Logf("a peak of %.0f MiB, under a cap of %d", peak/mib, (base+l.memory)/mib); int(peak) > base+l.memory {
				t.Error("the peak is over the cap")
			}
		})
	}
}

func cpuCap() time.Duration { return time.Duration(sized(10, 120)) * time.Second }

// sized picks the small size, or with -full the large one.
func sized(small, large int) int {
	if *full {
		return large
	}
	return small
}

// flood writes a line in which FILL stands for about size bytes of the unit.
func (p *process) flood(line, unit string, size int) {
	p.t.Helper()
	check(p.t, flood(p, line, unit, size))
}

func flood(w io.Writer, line, unit string, size int) error {
	before, after, _ := strings.Cut(line, "FILL")
	chunk := strings.Repeat(unit, 64*kib/len(unit))
	_, err := io.WriteString(w, before)
	for size -= size % len(unit); size > 0 && err == nil; size -= len(chunk) {
		_, err = io.WriteString(w, chunk[:min(size, len(chunk))])
	}
	if err == nil {
		_, err = io.WriteString(w, after)
	}
	return err
}

// pour writes the lines of those numbers while the test reads. The function returned waits for that.
func (p *process) pour(from, to int, line func(id string) string) (wait func()) {
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := from; i < to; i++ {
			if _, err := io.WriteString(p, line(fmt.Sprint(i))); err != nil {
				return // the reader misses the reply
			}
		}
	})
	p.t.Cleanup(func() { p.Close(); writer.Wait() })
	return writer.Wait
}

// batches sends n lines, too few at once to fill a queue, and expects a message for each.
func (p *process) batches(n int, line func(id string) string, texts ...string) {
	for from := 0; from < n; from += 1000 {
		to := min(n, from+1000)
		wait := p.pour(from, to, line)
		for range to - from {
			p.expect(texts...)
		}
		wait()
	}
}

func nest(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func TestCapsEndAProcess(t *testing.T) {
	t.Parallel()
	p := launch(t, folder(t, `limits.line = "1GiB"`), base, time.Minute, "serve")
	if flood(p, "FILL\n", "x", 2*base) == nil {
		t.Fatal("it held a line of twice its cap")
	}
	_, err := p.Wait()
	if check(t, err); !strings.Contains(p.Stderr(), "memory") && !strings.Contains(p.Stderr(), "pthread_create") {
		t.Error("it ended for another reason")
	}
}
