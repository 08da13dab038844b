package dyntools

import (
	"context"
	"errors"
)

// Reload replaces the runtime's tools with those of options. After an error nothing has changed.
func (*Runtime) Reload(context.Context, Options) error { return errors.ErrUnsupported }

// Project is the tools that only the threads of some folders get. [Options.ProjectOf] says which.
type Project struct {
	Name     string
	Tools    []*Tool
	Toolsets []Toolset
	// Worker is as in [Options], for the project's own background commands.
	Worker *Worker
}

// SetProject adds or replaces a project, as [Runtime.Reload] does the runtime's own tools. One with
// no tools and no toolsets is removed.
func (*Runtime) SetProject(context.Context, Project) error { return errors.ErrUnsupported }

// toolsIn returns the tools of a thread that works in a folder. With "" that is the runtime's folder.
func (rt *Runtime) toolsIn(string) snapshot { return rt.tools.Now() }

// toolsetsIn returns the toolsets that give the tools of [Runtime.toolsIn].
func (rt *Runtime) toolsetsIn(string) []Toolset { return rt.options.Toolsets }

// declaredToolsLimit returns the present [Options.DeclaredToolsLimit].
func (rt *Runtime) declaredToolsLimit() int { return rt.options.DeclaredToolsLimit }
