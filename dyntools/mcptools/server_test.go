//go:build unix

package mcptools

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestOddStartsAreBorne(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"noisy", "exits at probe", "ignores probe"} {
		t.Run(fault, func(t *testing.T) {
			f := newFolder(t)
			f.write("fault", fault)
			c := f.program("raw")
			c.StartTimeout = 5 * time.Second
			newHost(t, c).send("s_do", `{"do":"prompt"}`).gives("done")
		})
	}
}

func TestUnreadableReplyFailsItsCallAlone(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.MessageLimit = 100_000
	h := newHost(t, c)
	h.send("s_do", `{"do":"large"}`).fails("over the limit of 100000 bytes", "outcome is unknown")
	h.send("s_do", `{"do":"deep"}`).fails("not valid JSON-RPC")
	h.send("s_do", `{}`).gives("done")
	equal(t, f.count("start"), 1)
}

func TestCrashedCallIsNotSentAgain(t *testing.T) {
	f := newFolder(t)
	other := folder(t.TempDir()).program("raw")
	other.Name = "other"
	h := newHost(t, f.program("raw"), other)
	crashed := h.send("s_do", `{"do":"crash"}`)
	crashed.fails("exit status 139", "segmentation fault", "outcome is unknown")
	equal(t, crashed.state(), protocol.CallUnknown)
	h.send("other_do", `{}`).gives("done")
	f.await(t, "start", 2) // with no call to make it
	crashed.again().fails("outcome is unknown")
	h.send("s_do", `{}`).gives("done")
	equal(t, f.count(methodCall), 2)
}

func TestFrozenServerIsReplaced(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.StartTimeout = time.Second
	h := newHost(t, c)
	eventually(t, "the tools", func() bool { return h.names() == "s_do" })
	frozen := h.send("s_do", `{"do":"freeze"}`)
	f.await(t, methodCall, 1)
	frozen.interrupt()
	f.await(t, "notifications/initialized", 2)
	h.send("s_do", `{}`).gives("done")
	equal(t, f.count(methodCall), 2)
}

func TestTimeoutCancelsAtServer(t *testing.T) {
	f := newFolder(t)
	c := f.program("raw")
	c.Defaults.Options = []dyntools.Option{dyntools.Timeout(300 * time.Millisecond)}
	newHost(t, c).send("s_do", `{"do":"nothing"}`).fails("timed out", "unknown")
	f.await(t, methodCancel, 1)
}

// runs takes a zombie for gone, as a container may have nothing to reap it.
func runs(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(pid)).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func TestNoGrandchildIsLeft(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	t.Parallel()
	for name, end := range map[string]func(*host){
		"close": (*host).stop,
		"crash": func(h *host) { h.send("s_do", `{"do":"crash"}`).fails("exit status 139") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			h := newHost(t, f.program("raw"))
			h.send("s_do", `{"do":"spawn"}`).gives()
			eventually(t, "the grandchild", func() bool { return runs(f.read("child")) })
			end(h)
			eventually(t, "its end", func() bool { return !runs(f.read("child")) })
		})
	}
}

func TestServersStartSideBySide(t *testing.T) {
	slow, quick := newFolder(t), folder(t.TempDir())
	slow.write("fault", "slow")
	second := quick.program("raw")
	second.Name = "quick"
	h := newHost(t, slow.program("raw"), second)
	h.send("quick_do", `{}`).gives("done")
	equal(t, slow.count("initialize"), 0)
	slow.write("fault", "")
	equal(t, h.names(), "quick_do s_do")
}

func (h *host) declare() error {
	_, err := h.Declare(protocol.DeclareParams{ThreadID: "t"}).Wait(h.Context())
	return err
}

func TestKnownToolsOutlastServerAndSidecar(t *testing.T) {
	t.Parallel()
	for fault, reason := range map[string]string{"down": "the database is locked", "slow": "still starting"} {
		t.Run(fault, func(t *testing.T) {
			f := newFolder(t)
			c, options := f.program("raw"), dyntools.Options{State: f.path("state.db")}
			first := newHostWith(t, options, c)
			equal(t, first.declare(), nil)
			first.stop()

			f.write("fault", fault)
			if fault == "slow" {
				c.StartTimeout = 700 * time.Millisecond
			}
			h := newHostWith(t, options, c)
			equal(t, h.declare(), nil)
			equal(t, h.names(), "s_do")
			contains(t, h.warned(), "served as last seen")
			call := h.send("s_do", `{}`)
			call.fails("the call was not made", reason)
			equal(t, call.state(), protocol.CallFailed)

			f.write("fault", "")
			eventually(t, "the server", func() bool { return receive(t, h.send("s_do", `{}`).outcome).Success })
			equal(t, h.declare(), nil)
		})
	}
}

func TestServerThatDiesKeepsItsTools(t *testing.T) {
	f := newFolder(t)
	h := newHost(t, f.program("raw"))
	equal(t, h.declare(), nil)
	f.write("fault", "down")
	h.send("s_do", `{"do":"crash"}`).fails()
	eventually(t, "a failed start", func() bool { return strings.Contains(h.warned(), "the database is locked") })
	equal(t, h.declare(), nil)
	f.write("fault", "")
	eventually(t, "the server", func() bool { return receive(t, h.send("s_do", `{}`).outcome).Success })
}

func TestCacheNeverHidesLiveList(t *testing.T) {
	f := newFolder(t)
	f.write("list", `{"tools":[{"name":"do","inputSchema":{"required":["old"]}},{"name":"gone"}]}`)
	first := newHost(t, f.program("raw"))
	equal(t, first.names(), "s_do s_gone")
	first.stop()
	f.write("list", "")
	second := newHost(t, f.program("raw"))
	second.send("s_do", `{}`).gives("done")
	second.stop()

	f.write("cache/s.json", `{"tools":[{"na`)
	equal(t, newHost(t, f.program("raw")).names(), "s_do")
	equal(t, len(readListing(f.path("cache/s.json"), must(f.program("raw").withDefaults()).source()).Tools), 1)
}
