package persist

import (
	"slices"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestThreadsComeBackAsTheyWereStored(t *testing.T) {
	p := launch(t, newPath(t))
	for _, want := range []Thread{
		{ID: "a", Workspace: "old"},
		{ID: "a", Workspace: "w", Cwd: "/src", Tools: map[string]string{"deploy": "1"}},
		{ID: "b", Workspace: "w", Tools: map[string]string{}},
	} {
		p.do(func(tx *Tx) error { return tx.PutThread(want) })
		got, err := p.Thread(want.ID)
		check(t, err)
		equal(t, *got, want)
	}
	for workspace, want := range map[string][]string{"w": {"a", "b"}, "old": nil} {
		got, err := p.Threads(workspace)
		check(t, err)
		equal(t, slices.Sorted(slices.Values(got)), want)
	}
}

func TestKeepThreadRenewsItAndItsApprovals(t *testing.T) {
	p := launch(t, newPath(t))
	for _, id := range []string{"kept", "left"} {
		c := newCall(id, "turn", id)
		p.do(func(tx *Tx) error { return tx.PutThread(Thread{ID: id}) })
		p.ask(c)
		p.do(answering(id, protocol.Answer{Action: protocol.Submit, Remember: true, By: "ada"}))
		p.run(c)
	}
	p.later = retention / 2
	p.do(func(tx *Tx) error { return tx.KeepThread("kept") })
	p.later = retention + time.Hour
	equal(t, []string{p.remembered("kept"), p.remembered("left")}, []string{"ada", ""})
	get(p, (*Tx).Prune)
	threads, err := p.Threads("")
	check(t, err)
	equal(t, threads, []string{"kept"})
}

func TestStrayThreads(t *testing.T) {
	p := launch(t, newPath(t))
	p.do(func(tx *Tx) error { return tx.PutThread(Thread{ID: "thread"}) })
	p.ask(named("a"))
	p.ask(newCall("stray", "1", "b"))
	p.ask(newCall("stray", "2", "c"))
	p.run(newCall("settled", "turn", "d"))
	p.deliver(newCall("settled", "turn", "d"))
	equal(t, get(p, (*Tx).strayThreads), []string{"stray"})
}
