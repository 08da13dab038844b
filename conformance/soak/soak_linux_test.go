package soak

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

const stages = 5

// maxGoroutines is the sidecar's 64 idle workers, and a few of its own.
const maxGoroutines = 80

var (
	// gcLine is what GODEBUG=gctrace=1 prints. Its group is the live heap, in MiB.
	gcLine = regexp.MustCompile(`(?m)^gc \d+ @.*->(\d+) MB,.*\n`)
	// creator ends a goroutine's stack in the dump that SIGQUIT gives.
	creator = regexp.MustCompile(`(?m)^created by (\S+)`)
)

func TestSoak(t *testing.T) {
	turns, atOnce := 200, 4
	if *full {
		turns, atOnce = 10_000, 20
	}
	for name, tidy := range map[string]bool{"a host that ends its turns": true, "a host that never does": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(launchTraced(t, folder(t, `journal_retention = "100ms"`+tools), 256*mib, time.Hour, "serve"), tidy, atOnce)
			var samples []usage
			for stage := range stages {
				for h.turns < turns*(stage+1)/stages {
					h.threads()
				}
				h.awaitRest()
				samples = append(samples, h.usage())
				t.Logf("after %d calls: %v", h.counts.calls, samples[stage])
			}
			goroutines := h.goroutines()
			t.Logf("%d turns, %d threads, %+v; %d goroutines", h.turns, h.turns/turnsPerThread, h.counts, goroutines)
			if h.counts.interrupts != turns/interruptEvery || h.counts.questions < turns || h.counts.fenced < 2*h.counts.interrupts {
				t.Error("too few interrupts or questions")
			}
			if grown := leaks(samples[0], samples[stages-1], goroutines); grown != nil {
				t.Errorf("these grew: %q", grown)
			}
		})
	}
}

// Calls that never end hold all that a leak could, so each check must see them.
func TestSoakSeesLeaks(t *testing.T) {
	t.Parallel()
	p := launchTraced(t, folder(t, strings.Replace(tools, `"$TOOLSIDECAR" progress running; `, "", 1)), 512*mib, time.Minute, "serve")
	p.exchange(call("first", "t", "u", "echo", `{"text":""}`), `"success":true`)
	first := p.usage()
	const held = maxGoroutines + 1
	for i := range held {
		p.write(call(fmt.Sprint(i), "t", "u", "hold", fmt.Sprintf(`{"text":"%d%s"}`, i, strings.Repeat("x", 150*kib))))
	}
	p.await("every command runs", func() bool { return p.usage().descriptors > first.descriptors+2*held })
	want := []string{"resident memory", "live heap", "descriptors", "state file", "goroutines"}
	if got := leaks(first, p.usage(), p.goroutines()); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if p.rows() == 0 {
		t.Error("no rows were counted")
	}
}

// usage is what a process holds. Sizes are in bytes.
type usage struct{ resident, heap, descriptors, state int }

func (u usage) String() string {
	return fmt.Sprintf("%.1f MiB resident, %d MiB of live heap, %d descriptors, a state file of %d KiB", float64(u.resident)/mib, u.heap/mib, u.descriptors, u.state/kib)
}

// leaks names what has grown by more than the collector, SQLite's cache and a
// changing pace account for.
func leaks(first, last usage, goroutines int) (grown []string) {
	for _, c := range []struct {
		name      string
		got, most int
	}{
		{"resident memory", last.resident, first.resident + 10*mib},
		{"live heap", last.heap, first.heap + 2*mib},
		{"descriptors", last.descriptors, first.descriptors + 2},
		{"state file", last.state, 2*first.state + mib/4},
		{"goroutines", goroutines, maxGoroutines},
	} {
		if c.got > c.most {
			grown = append(grown, c.name)
		}
	}
	return grown
}

func (p *process) usage() usage {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Pid()))
	check(p.t, err)
	state, err := os.Stat(filepath.Join(p.dir, "state.db"))
	check(p.t, err)
	u := usage{resident: p.resident(), descriptors: len(descriptors), state: int(state.Size())}
	if lines := gcLine.FindAllStringSubmatch(p.Stderr(), -1); lines != nil {
		var recent []int
		for _, line := range lines[len(lines)*9/10:] {
			live, _ := strconv.Atoi(line[1])
			recent = append(recent, live*mib)
		}
		slices.Sort(recent)
		u.heap = recent[len(recent)/2]
	}
	return u
}

// goroutines ends the process, and counts those that are not the Go runtime's.
func (p *process) goroutines() (n int) {
	check(p.t, p.Signal(syscall.SIGQUIT))
	_, err := p.Wait()
	check(p.t, err)
	for _, m := range creator.FindAllStringSubmatch(p.Stderr(), -1) {
		if !strings.HasPrefix(m[1], "runtime.") {
			n++
		}
	}
	if n == 0 {
		p.t.Fatal("SIGQUIT gave no dump")
	}
	return n
}

func (h *host) awaitRest() {
	h.await("status is all 0", func() (rest bool) {
		h.send("status", request("status", "status", "{}"), func(m sidecar.Message) bool {
			rest = !strings.ContainsAny(string(m.Result), "123456789")
			return m.Error == nil
		})
		h.settle()
		return rest
	})
	h.await("every record has expired", func() bool { return h.rows() == 0 })
}

// rows counts the records of the state file, but for the process's own and the one sum of outputs.
func (p *process) rows() (n int) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(p.dir, "state.db")+"?mode=ro&_pragma=busy_timeout(5000)")
	check(p.t, err)
	defer func() { check(p.t, db.Close()) }()
	var sum string
	check(p.t, db.QueryRow(`SELECT group_concat('(SELECT count(*) FROM ' || name || ')', ' + ')
		FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('owners', 'output_total') AND name NOT LIKE 'sqlite%'`).Scan(&sum))
	check(p.t, db.QueryRow("SELECT "+sum).Scan(&n))
	return n
}

// await polls for what the sidecar does not announce.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(sidecar.Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("it never held that %s", what)
		}
	}
}
