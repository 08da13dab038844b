//go:build unix

package mcptools

import (
	"runtime"
	"testing"
)

func TestReplyThatCameDuringASuspensionIsUsed(t *testing.T) {
	m := newMachine(t)
	m.script("timeout = '2s'")
	h := m.serve()
	h.works("control", `{"act":"suspend"}`, "done")
}

func TestServersDetachedChildEndsWithIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can find a process that has left its session")
	}
	for name, end := range map[string]func(*host){
		"shutdown": func(h *host) { h.request("shutdown", object{}) },
		"kill -9":  (*host).Close,
		"its exit": func(h *host) { h.works("control", `{"act":"exit"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.need("ps")
			m.script("")
			h := m.serve()
			h.works("control", `{"act":"detach"}`)
			if !m.silentRuns() {
				t.Fatal("the child did not start")
			}
			end(h)
			eventually(t, "the child's end", func() bool { return !m.silentRuns() })
		})
	}
}
