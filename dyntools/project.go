package dyntools

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"path/filepath"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Project is the tools that only the threads of some folders get. [Options.ProjectOf] says which.
//
// A tool whose name is taken, by one of the user's or one of the sidecar's own, is left out with a
// warning. Lists put "project " before the names of the toolsets.
type Project struct {
	// Name must stay the same across restarts. Approvals and init jobs are tied to it.
	Name     string
	Tools    []*Tool
	Toolsets []Toolset
	// Worker is as in [Options], for the project's own background commands.
	Worker *Worker
}

// SetProject adds or replaces a project, as [Runtime.Reload] does the runtime's own tools. One with
// no tools and no toolsets is removed.
func (rt *Runtime) SetProject(ctx context.Context, project Project) error {
	if project.Name == "" {
		return errors.New("a project needs a Name")
	}
	key := projectKey(project.Name)
	return rt.tools.Replace(ctx, key, registry.Source[*Tool]{
		Tools:    project.Tools,
		Toolsets: rt.registered(key, project.Toolsets),
		Settings: &settings{worker: project.Worker},
		Log:      rt.options.Log.With().Str("project", project.Name).Logger(),
	})
}

// ToolIn returns a tool of a thread that works in a folder, or nil. It waits for no toolset that is starting.
func (rt *Runtime) ToolIn(cwd, name string) *protocol.Tool {
	if t := rt.toolsIn(cwd).Tool(name); t != nil && !t.relay {
		return new(t.listed())
	}
	return nil
}

// SameToolsIn reports whether the threads of two folders are sure to have the same tools.
func (rt *Runtime) SameToolsIn(cwd, other string) bool {
	return rt.projectIn(cwd) == rt.projectIn(other)
}

// projectKey stands for a project inside the runtime, and is "" for none. It is stored, so the
// recipe never changes.
func projectKey(name string) string {
	if name == "" {
		return ""
	}
	sum := digest([]byte(name))
	return hex.EncodeToString(sum[:8])
}

// projectIn returns the key of the project of a thread that works in a folder. With "" that is the runtime's
// folder. It calls the host's function, so no lock may be held. The same goes for all that takes a folder here.
func (rt *Runtime) projectIn(cwd string) string {
	if rt.options.ProjectOf == nil {
		return ""
	}
	if source := rt.options.ConfigSource; source != nil && cwd != "" {
		source.Serve(cwd)
	}
	return projectKey(rt.options.ProjectOf(cmp.Or(cwd, rt.cwd)))
}

// projectOfThread is [Runtime.projectIn] for a thread's folder.
func (rt *Runtime) projectOfThread(threadID string) string {
	if rt.options.ProjectOf == nil {
		return ""
	}
	return rt.projectIn(rt.folderOf(threadID))
}

// folderOf returns where a thread works, or "" for no thread.
func (rt *Runtime) folderOf(threadID string) string {
	if threadID == "" {
		return ""
	}
	thread, _ := rt.threads.Use(threadID) // What is done with the thread next reports the error.
	return rt.cwdOf(thread)
}

// toolsOf returns the user's tools with those of a project. It may be called under a lock.
func (rt *Runtime) toolsOf(project string) snapshot { return rt.tools.In(project) }

// toolsIn returns the tools of a thread that works in a folder, without waiting for any toolset.
func (rt *Runtime) toolsIn(cwd string) snapshot { return rt.toolsOf(rt.projectIn(cwd)) }

// toolsetsIn returns the toolsets that give the tools of [Runtime.toolsIn].
func (rt *Runtime) toolsetsIn(cwd string) []Toolset { return toolsetsOf(rt.toolsIn(cwd)) }

// toolsetsOf returns the toolsets that give a snapshot's tools. No two have the same name.
func toolsetsOf(tools snapshot) []Toolset { return asToolsets(tools.Toolsets()) }

// withAllTools calls then once every toolset of a folder has found its tools. Those that know
// their tools to be stale start again first.
func (rt *Runtime) withAllTools(cwd string, then func(snapshot)) {
	project := rt.projectIn(cwd)
	rt.tools.Refresh(project)
	rt.tools.When(project, "", then)
}

// announceFolder tells the toolsets where a thread that is being declared will work.
func (rt *Runtime) announceFolder(cwd string) {
	if !filepath.IsAbs(cwd) {
		return
	}
	project := rt.projectIn(cwd)
	rt.lastFolders.Store("", cwd)
	rt.lastFolders.Store(project, cwd)
	for _, set := range toolsetsOf(rt.toolsOf(project)) {
		tell(set.ThreadDeclared, cwd)
	}
}

// initName is the name under which a tool's init job and its folder are kept.
func initName(tool, project string) string {
	if project == "" {
		return tool
	}
	return tool + "@" + project
}

// underToolName undoes [initName].
func underToolName(job protocol.InitJob) protocol.InitJob {
	job.Tool, _, _ = strings.Cut(job.Tool, "@")
	return job
}

// initJobsOf returns those of the stored init jobs that belong to a snapshot's tools.
func initJobsOf(tools snapshot, stored []protocol.InitJob) (jobs []protocol.InitJob) {
	for _, job := range stored {
		own := underToolName(job)
		if initName(own.Tool, tools.Entry(own.Tool).Project) == job.Tool {
			jobs = append(jobs, own)
		}
	}
	return jobs
}
