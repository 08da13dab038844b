package dyntools

import (
	"cmp"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// projectIn names the project of a thread that works in a folder. With "" that is the runtime's folder.
// It calls the host's function, so no lock may be held. The same goes for all that takes a folder here.
func (rt *Runtime) projectIn(cwd string) string {
	if rt.options.ProjectOf == nil {
		return ""
	}
	return rt.options.ProjectOf(cmp.Or(cwd, rt.cwd))
}

// toolsIn returns the tools of a thread that works in a folder, without waiting for any toolset.
func (rt *Runtime) toolsIn(cwd string) snapshot { return rt.toolsOf(rt.projectIn(cwd)) }

// projectOfThread is [Runtime.projectIn] for a thread's folder.
func (rt *Runtime) projectOfThread(threadID string) string {
	if rt.options.ProjectOf == nil {
		return ""
	}
	return rt.projectIn(rt.folderOf(threadID))
}

// toolsOf returns the user's tools with those of a project. It may be called under a lock.
func (rt *Runtime) toolsOf(string) snapshot { return rt.tools.Now() }

// refresh has the toolsets of a project, and the user's, start again if they know their tools to be stale.
func (rt *Runtime) refresh(string) { rt.tools.Refresh() }

// toolsetsIn returns the toolsets that give the tools of [Runtime.toolsIn].
func (rt *Runtime) toolsetsIn(cwd string) []Toolset { return rt.toolsetsOf(rt.toolsIn(cwd)) }

// toolsetsOf returns the toolsets that give a snapshot's tools. No two have the same name.
func (rt *Runtime) toolsetsOf(snapshot) []Toolset { return rt.options.Toolsets }

// refreshIn is [Runtime.refresh] for a folder.
func (rt *Runtime) refreshIn(cwd string) { rt.refresh(rt.projectIn(cwd)) }

// whenStarted calls then once every toolset of a folder has found its tools.
func (rt *Runtime) whenStarted(_ string, then func(snapshot)) {
	rt.tools.When("", func() { then(rt.tools.Now()) })
}

// withAllTools is [Runtime.whenStarted] for a list, which must not be stale.
func (rt *Runtime) withAllTools(cwd string, then func(snapshot)) {
	rt.refreshIn(cwd)
	rt.whenStarted(cwd, then)
}

// folderOf returns where a thread works, or "" if that is not known.
func (rt *Runtime) folderOf(threadID string) string {
	if threadID == "" {
		return ""
	}
	thread, _ := rt.threads.Use(threadID) // What is done with the thread next reports the error.
	return thread.Cwd
}

// announceFolder tells the toolsets where a thread that is being declared will work.
func (rt *Runtime) announceFolder(cwd string) {
	if !filepath.IsAbs(cwd) {
		return
	}
	for _, set := range rt.toolsetsIn(cwd) {
		tell(set.ThreadDeclared, cwd)
	}
}

// initJobsOf returns those of the stored init jobs that belong to a snapshot's tools.
func initJobsOf(_ snapshot, jobs []protocol.InitJob) []protocol.InitJob { return jobs }
