package dyntools

import (
	"os"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
)

// A call goes by one definition of its tool at a time. Until it starts, a reload ends any wait of its with
// [engine.ErrOutdated]. It then takes the new definition, and walks the call path again from the top.

// definition is a call's tool, and all else about the call that follows from that.
type definition struct {
	tool    *Tool
	tools   snapshot // The tool is one of them, unless it has gone.
	origin  origin
	project string // It is "" for a tool of the user's.

	storable   bool              // The call is in the state, or may come to be.
	background bool              // It becomes a job if it takes long.
	secrets    map[string]string // They are its thread's own.
	parsed     *schema.Parsed    // If set, these are the arguments with which the call came.
}

func define(tools snapshot, e entry) definition {
	return definition{tool: e.Tool, tools: tools, origin: e.Origin, project: e.Project}
}

// present returns the definition that the call goes by now. Any goroutine may ask.
func (w *work) present() *definition {
	if revised := w.revised.Load(); revised != nil {
		return revised
	}
	return &w.planned
}

// worker returns the worker that runs the tool's jobs, or nil.
func (d *definition) worker(rt *Runtime) *Worker {
	if !d.tool.background || !d.tool.usesWorker || rt.options.State == "" || os.Getenv(workerVariable) != "" {
		return nil
	}
	return settingsOf(d.tools, d.project).worker
}

// holdTool keeps the tool's toolset open, and has a reload end the call's waits.
func (x *execution) holdTool() error {
	if x.tool.gone {
		return nil
	}
	generation := x.tools.Generation()
	if generation.Ended() || !x.origin.Hold() {
		return engine.ErrOutdated
	}
	x.releaseTool()
	x.held = x.origin
	x.live.WakeOn(generation.Replaced())
	return nil
}

func (x *execution) releaseTool() {
	x.held.Release()
	x.held = nil
}

// start commits that the call starts, unless it was judged under a definition that has been replaced.
func (x *execution) start() error {
	if err := x.checkProject(); err != nil {
		return err
	}
	generation := x.tools.Generation()
	if !generation.BeginStart() {
		return engine.ErrOutdated
	}
	x.live.WakeOn(nil)
	err := x.journal()
	if inTime := generation.EndStart(); err == nil && !inTime {
		return failf("The call did not run: the tools were replaced while its start was being recorded. Make it again.")
	}
	return err
}

// checkProject fails a call of a project's tool if its folder no longer has that project.
func (x *execution) checkProject() error {
	if !x.toolServes(x.call.Cwd) {
		return x.toolHasGone()
	}
	return nil
}

// toolServes reports whether the threads of a folder have the call's tool, and not just one of its name.
func (x *execution) toolServes(cwd string) bool {
	return x.project == "" || x.rt.projectIn(cwd) == x.project
}

// toolHasGone says nothing untrue of a call that an earlier run has begun.
func (x *execution) toolHasGone() error {
	if x.begun.Load() && !x.resumed.Load() {
		return &engine.CutOffError{Cause: "its tool no longer exists"}
	}
	return x.tool.noLongerExists()
}

// followReload readies a call for another walk, under the present definition of its tool.
func (x *execution) followReload() error {
	x.releaseTool()
	tools, err := x.awaitTools()
	if err != nil {
		return err
	}
	x.dropEdit()
	x.live.Approve("")
	if len(x.live.Questions()) == 0 || x.asked == nil { // Otherwise they are stored, with the defaults they had.
		x.call.Arguments = x.stored.Arguments
	}
	return x.redefine(tools)
}

// awaitTools waits for a toolset that is starting, and that may bring the call's tool.
func (x *execution) awaitTools() (snapshot, error) {
	project := x.rt.projectIn(x.call.Cwd)
	if tools := x.rt.toolsOf(project); tools.Knows(x.tool.name) {
		return tools, nil
	}
	x.live.ReleaseSlot()
	known := make(chan snapshot, 1)
	x.rt.tools.When(project, x.tool.name, func(tools snapshot) { known <- tools })
	select {
	case tools := <-known:
		return tools, nil
	case <-x.ctx.Done():
		return nil, x.ctx.Err()
	}
}

// redefine gives the call the definition that its tool has in a snapshot, and plans it for that.
func (x *execution) redefine(tools snapshot) error {
	e := tools.Entry(x.tool.name)
	if err := x.checkSuccessor(e); err != nil {
		return err
	}
	next := define(tools, e)
	if slices.Equal(e.Tool.secretNames, x.tool.secretNames) {
		next.secrets = x.secrets
	} else if e.Tool.secretNames != nil {
		next.secrets, _ = x.rt.secrets.Take(x.call.ThreadID, e.Tool.secretNames)
	}
	plan, err := planner{x.rt}.planAgain(x, &next)
	if err != nil {
		return err
	}
	err = x.live.Replan(func(old *engine.Plan) {
		old.Call.Key = plan.Call.Key
		old.Call.Work = plan.Call.Work
		old.Call.Recovery = plan.Call.Recovery
		old.Call.OwnSecrets = plan.Call.OwnSecrets
		old.Storable = plan.Storable
		old.Unseen = old.Unseen && plan.Unseen && plan.Storable == x.storable
		old.Asks = plan.Asks
		old.Spawns = plan.Spawns
		old.Job = plan.Job
		x.revised.Store(&next)
		x.screened.Store(false)
	})
	x.definition = next
	x.call.decoded = nil
	return err
}

// checkSuccessor fails a call that cannot go on with what now has its tool's name.
func (x *execution) checkSuccessor(e entry) error {
	switch t := e.Tool; {
	case t == nil || e.Project != x.project || t.own != x.tool.own:
		return x.toolHasGone()
	case x.begun.Load() && !goesOnAs(x.tool.recovery(), t.recovery()):
		return &engine.CutOffError{Cause: "its tool has changed, and cannot go on from where it was"}
	case x.ofReadOnlyProgram && !t.readOnly:
		return failf("The call did not run: the tool %s now has effects, and the program is read-only.", t.name)
	case x.mustNotWait && t.waits():
		return failf("The call did not run: %v.", refuseWaiting(t))
	}
	return nil
}

// goesOnAs reports whether a call that has begun with one recovery may be run again with another.
func goesOnAs(then, now persist.Recovery) bool {
	return now != persist.Never && (now == persist.Continue) == (then == persist.Continue)
}
