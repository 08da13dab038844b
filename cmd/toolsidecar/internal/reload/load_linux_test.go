package reload

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// effect leaves its argument in the thread's folder, if it has the connection's key.
const effect = `
type = "command"
description = "Leave a mark."
command = ["sh", "-c", 'test -n "$KEY" && echo "$0" >> effects', "{mark}"]
args.mark = { type = "string" }
connection = "shop"
`

func version(n int) string {
	return fmt.Sprintf(`builtins = ["echo"]
secret_store = "file"
[connections.shop]
type = "api_key"
from_env = "SHOP_KEY"
env = "KEY"
[tools.free]%s[tools.guarded]%[1]sapproval = true
[tools.version]
type = "command"
description = "Version %d."
command = ["printf", "%[2]d"]
read_only = true
`, effect, n)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// busy is a runtime that follows real files, whose thread "t" works in a trusted project.
type busy struct {
	t        *testing.T
	follower *Follower
	rt       *dyntools.Runtime
	work     string
	calls    atomic.Int64
	asked    atomic.Int64

	mu      sync.Mutex
	effects []string
}

func openBusy(t *testing.T) *busy {
	t.Setenv("SHOP_KEY", "a-test-key")
	home := t.TempDir()
	work, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	path, project, state := home+"/config.toml", work+"/"+config.ProjectFile, home+"/state.db"
	check(t, os.WriteFile(path, []byte(version(0)), 0o600))
	check(t, os.WriteFile(project, []byte("[tools.own]"+effect), 0o600))
	options := Options{
		Path: path, Named: path, Watch: true, Store: trust.Beside(state), Secrets: &dyntools.Secrets{},
		Command: func(string) string { return "trust" },
		Tell: func(notice dyntools.ConfigNotice) {
			if !notice.Reloaded {
				t.Error(notice.Message)
			}
		},
	}
	b := &busy{t: t, work: work}
	b.follower, err = Load(options)
	check(t, err)
	read, err := config.Read(config.Source{Path: project, User: b.follower.Config()})
	check(t, err)
	check(t, options.Store.Put(project, trust.Record{Content: trust.ContentOf(read), Binding: true}))
	b.rt, err = b.follower.Open(t.Context(), config.Wiring{State: state, Secrets: options.Secrets})
	check(t, err)
	b.rt.Listen(dyntools.Events{Requested: func(question protocol.Interaction) {
		b.asked.Add(1)
		b.rt.Resolve(protocol.ResolveParams{ID: question.ID, Answer: protocol.Answer{Action: protocol.Submit}})
	}})
	check(t, b.rt.Place(protocol.Thread{ID: "t", Cwd: work}))
	return b
}

func (b *busy) call(tool string) string {
	id := fmt.Sprint(tool, "-", b.calls.Add(1))
	arguments := map[string]string{"echo": `{"text":"hello"}`, "version": "{}"}[tool]
	if arguments == "" {
		arguments = fmt.Sprintf(`{"mark":%q}`, id)
		b.mu.Lock()
		b.effects = append(b.effects, id)
		b.mu.Unlock()
	}
	params := protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: id, Tool: tool, Arguments: []byte(arguments)}
	result, err := b.rt.Call(context.Background(), params)
	if err != nil || !result.Success {
		b.t.Errorf("%s: %+v, %v", id, result, err)
		return ""
	}
	return *result.ContentItems[0].Text
}

// reload saves versions one after another. Calls of each tool go on meanwhile, paced by the reloads.
func (b *busy) reload(first, last int) {
	var callers sync.WaitGroup
	pace := make(chan struct{})
	for _, tool := range []string{"free", "guarded", "own"} {
		callers.Go(func() {
			for range pace {
				b.call(tool)
				for range 10 {
					b.call("echo")
				}
			}
		})
	}
	for n := first; n <= last && !b.t.Failed(); n++ {
		pace <- struct{}{}
		path := b.follower.options.Path
		syscall.ForkLock.RLock() // A child that is just starting would hold the file open for writing.
		err := os.WriteFile(path+"~", []byte(version(n)), 0o600)
		syscall.ForkLock.RUnlock()
		check(b.t, err)
		check(b.t, os.Rename(path+"~", path))
		for now := time.Now(); !strings.Contains(b.rt.ToolIn(b.work, "version").Description, fmt.Sprint(" ", n, ".")); {
			b.follower.look(context.Background(), now)
			now = now.Add(quietTime)
		}
	}
	close(pace)
	callers.Wait()
	if got := b.call("version"); got != fmt.Sprint(last) {
		b.t.Fatalf("version %q runs after version %d was saved", got, last)
	}
}

type holdings struct{ goroutines, descriptors, heap int }

func measure(t *testing.T) holdings {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	return holdings{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc)}
}

func TestThousandReloadsUnderLoadLoseNoCallAndLeakNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	b := openBusy(t)
	b.reload(1, 50)
	before := measure(t)
	b.reload(51, 1000)
	// The last toolsets close in the background, and tell nobody.
	after := measure(t)
	grown := func() bool {
		return after.goroutines > before.goroutines+4 || after.descriptors > before.descriptors+4 || after.heap > before.heap+1<<20
	}
	for deadline := time.Now().Add(10 * time.Second); grown() && time.Now().Before(deadline); {
		after = measure(t)
	}
	t.Logf("%d calls; after 50 reloads %+v, after 1,000 %+v", b.calls.Load(), before, after)
	if grown() {
		t.Error("the process holds more than it did")
	}
	check(t, b.rt.Close())

	effects, err := os.ReadFile(b.work + "/effects")
	check(t, err)
	if got := slices.Sorted(strings.FieldsSeq(string(effects))); !slices.Equal(got, slices.Sorted(slices.Values(b.effects))) {
		t.Errorf("%d calls had %d effects", len(b.effects), len(got))
	}
	if guarded := strings.Count(string(effects), "guarded"); guarded == 0 || int(b.asked.Load()) != guarded {
		t.Errorf("%d questions were put for %d calls that need approval", b.asked.Load(), guarded)
	}
}
