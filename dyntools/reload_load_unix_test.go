//go:build unix

package dyntools_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// load is a runtime whose tools are replaced again and again while it is busy.
type load struct {
	t  *testing.T
	rt *dyntools.Runtime

	opened, closed atomic.Int64
	returned       atomic.Int64 // It is the number of the last reload that has returned.
	runs, asked    atomic.Int64
	approved       sync.Map // It has the ids of the calls that were put to a person.
}

// tracked counts a toolset, and fails the test if it is closed twice.
func (l *load) tracked(set dyntools.Toolset, isClosed *atomic.Bool) dyntools.Toolset {
	inner := set
	set.Open = func(ctx context.Context) ([]*dyntools.Tool, error) {
		l.opened.Add(1)
		return inner.Open(ctx)
	}
	set.Close = func(ctx context.Context) error {
		defer l.closed.Add(1)
		if isClosed.Swap(true) {
			l.t.Errorf("%s is closed twice", set.Name)
		}
		if inner.Close != nil {
			return inner.Close(ctx)
		}
		return nil
	}
	return set
}

// toolset has tools that say which reload has made them. "flips" needs approval after every other one.
func (l *load) toolset(n int, prefix string) dyntools.Toolset {
	isClosed := new(atomic.Bool)
	ballast := make([]byte, 64<<10) // A definition that is never let go shows in the heap.
	run := func(_ context.Context, call *dyntools.Call) (string, error) {
		l.runs.Add(1)
		needsApproval := strings.HasSuffix(call.Tool, "asks") || strings.HasSuffix(call.Tool, "flips") && n%2 == 1
		if _, approved := l.approved.Load(call.CallID); needsApproval && !approved {
			l.t.Errorf("%s runs without its approval", call.CallID)
		}
		runtime.Gosched()
		if isClosed.Load() {
			l.t.Error("a tool runs although its toolset is closed")
		}
		return strconv.Itoa(n + int(ballast[0])), nil
	}
	flips := []dyntools.Option{dyntools.ReadOnly()}
	if n%2 == 1 {
		flips = append(flips, dyntools.Approval())
	}
	tools := []*dyntools.Tool{
		tool(prefix+"reads", run, dyntools.ReadOnly()),
		tool(prefix+"writes", run),
		tool(prefix+"asks", run, dyntools.Approval()),
		tool(prefix+"flips", run, flips...),
	}
	open := func(context.Context) ([]*dyntools.Tool, error) { return tools, nil }
	return l.tracked(dyntools.Toolset{Name: "functions", Open: open}, isClosed)
}

func (l *load) options(n int) dyntools.Options {
	echo := command.Config{Name: "command", Description: "Echo.", Command: []string{"echo", strconv.Itoa(n)}}
	commands := l.tracked(command.Toolset("", echo), new(atomic.Bool))
	return dyntools.Options{Toolsets: []dyntools.Toolset{l.toolset(n, ""), commands}}
}

func (l *load) reload(n int) {
	project := dyntools.Project{Name: "project", Toolsets: []dyntools.Toolset{l.toolset(n, "project_")}}
	is(l.t, l.rt.Reload(l.t.Context(), l.options(n)), nil)
	is(l.t, l.rt.SetProject(l.t.Context(), project), nil)
	l.returned.Store(int64(n))
}

// call requires that a call is answered, and not by a tool that had been replaced when it was made.
func (l *load) call(tool string, number int) {
	least := l.returned.Load()
	result, err := l.rt.Call(l.t.Context(), params(fmt.Sprintf("t/1/%s-%d", tool, number), tool, "{}"))
	n, malformed := strconv.ParseInt(strings.TrimSpace(result.Text()), 10, 64)
	if err != nil || malformed != nil || n < least {
		l.t.Errorf("%s, after reload %d: got %q and the error %v", tool, least, result.Text(), err)
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	is(t, err, nil)
	return len(entries)
}

func TestThousandReloadsUnderLoad(t *testing.T) {
	const reloads = 1000
	l := &load{t: t}
	options := l.options(0)
	options.State = statePath(t)
	options.WorkLimit = 4
	options.ProjectOf = func(string) string { return "project" }
	rt, err := dyntools.Open(t.Context(), options)
	is(t, err, nil)
	t.Cleanup(func() { _ = rt.Close() })
	l.rt = rt
	rt.Listen(dyntools.Events{Requested: func(i protocol.Interaction) {
		if strings.HasSuffix(i.Tool, "asks") {
			l.asked.Add(1)
		}
		l.approved.Store(i.CallID, true)
		rt.Resolve(submit(i.ID, "null"))
	}})
	l.reload(0)
	_, err = rt.Call(t.Context(), params("first/1/1", "command", "{}"))
	is(t, err, nil)
	descriptors, heap, goroutines := openDescriptors(t), heapInUse(), goleak.IgnoreCurrent()

	// Each reload sets off two calls. They meet the next few reloads at any step of their path.
	var callers sync.WaitGroup
	others := [...]string{
		"writes", "asks", "flips", "command", "project_reads", "project_writes", "project_asks", "project_flips",
	}
	inFlight := make(chan none, 16)
	for n := 1; n <= reloads; n++ {
		for _, tool := range []string{"reads", others[n%len(others)]} {
			inFlight <- none{}
			callers.Go(func() {
				defer func() { <-inFlight }()
				l.call(tool, n)
			})
		}
		l.reload(n)
	}
	callers.Wait()
	const ofEach = int64(reloads / len(others))
	equal(t, l.runs.Load(), 2*reloads-ofEach)
	equal(t, l.asked.Load(), 2*ofEach)

	l.reload(reloads + 1) // No call has used these, so they have no process.
	goleak.VerifyNone(t, goroutines)
	equal(t, l.opened.Load()-l.closed.Load(), 3)
	equal(t, rt.Status(), protocol.Status{})
	if now := openDescriptors(t); now > descriptors {
		t.Errorf("%d descriptors are open, and %d were", now, descriptors)
	}
	if grown := heapInUse() - heap; grown > 4<<20 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	is(t, rt.Close(), nil)
	equal(t, l.closed.Load(), l.opened.Load())
}
