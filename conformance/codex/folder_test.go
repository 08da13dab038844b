//go:build unix

package codex

import (
	"os"
	"testing"
)

// folder makes one in the rig.
func (r *rig) folder(name string) string {
	r.t.Helper()
	r.check(os.MkdirAll(r.path(name), 0o700))
	return r.path(name)
}

func localIn(cwd string) []object { return []object{{"environmentId": "local", "cwd": cwd}} }

// wantRunsIn has the model ask where tools run, and returns its next request.
func (r *rig) wantRunsIn(q *request, callID, folder string) *request {
	r.t.Helper()
	q = r.model.then(q, r.mode.call(callID, "where", `{}`))
	contains(r.t, "the folder", q.output(callID), "<"+folder+">")
	return q
}

func TestTurnSettingsMoveTheFolderForThatTurn(t *testing.T) {
	eachMode(t, func(_ *testing.T, r *rig) {
		moved := r.folder("moved")
		c := r.proxyWith(experimental())
		thread := c.newThread()
		turn, q := c.turn(thread)
		c.request("turn/settings/update", object{"threadId": thread, "turnId": turn, "environments": localIn(moved)})
		q = r.wantRunsIn(q, "moved", moved)
		c.request("turn/settings/update", object{"threadId": thread, "turnId": "gone", "environments": localIn(r.root)})
		c.resume(thread)
		c.finish(r.wantRunsIn(q, "still", moved))

		_, q = c.turn(thread)
		r.wantRunsIn(q, "back", r.work)
	})
}

func TestEnvironmentsMoveTheThread(t *testing.T) {
	eachCodex(t, func(_ *testing.T, r *rig) {
		moved := r.folder("moved")
		c := r.proxyWith(experimental())
		thread := c.newThread()
		_, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "environments": localIn(moved)})
		c.finish(r.wantRunsIn(q, "first", moved))
		_, q = c.turn(thread)
		r.wantRunsIn(q, "second", moved)
	})
}

func TestLocalEnvironmentBeatsTheThreadsFolder(t *testing.T) {
	r := newRig(t, plain)
	first := r.folder("first")
	second := r.folder("second")
	c := r.proxyWith(experimental())
	thread := c.newThread()
	_, q := c.turnWith(object{
		"threadId": thread, "input": words("Go on."), "cwd": r.root, "environments": localIn(first),
	})
	c.finish(r.wantRunsIn(q, "first", first))
	c.request("thread/settings/update", object{"threadId": thread, "cwd": r.root, "environments": localIn(second)})
	_, q = c.turn(thread)
	r.wantRunsIn(q, "second", second)
}

func TestAttachedEnvironmentMovesTheFolder(t *testing.T) {
	r := newRig(t, plain)
	moved := r.folder("moved")
	c := r.proxyWith(experimental())
	thread := c.newThread()
	turn, q := c.turnWith(object{"threadId": thread, "input": words("Go on."), "environments": []object{}})
	c.request("thread/environment/attach", object{
		"threadId": thread, "turnId": turn, "environmentId": "local", "cwd": moved,
	})
	c.finish(r.wantRunsIn(q, "first", moved))
	_, q = c.turn(thread)
	r.wantRunsIn(q, "second", moved)
}

func TestThreadSettingsLeaveTheActiveTurnWhereItIs(t *testing.T) {
	eachCodex(t, func(_ *testing.T, r *rig) {
		moved := r.folder("moved")
		c := r.proxyWith(experimental())
		thread := c.newThread()
		_, q := c.turn(thread)
		c.request("thread/settings/update", object{"threadId": thread, "cwd": moved})
		c.await("thread/settings/updated", moved)
		c.finish(r.wantRunsIn(q, "first", r.work))
		_, q = c.turn(thread)
		r.wantRunsIn(q, "second", moved)
	})
}
