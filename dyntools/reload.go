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

// declaredToolsLimit returns the present [Options.DeclaredToolsLimit].
func (rt *Runtime) declaredToolsLimit() int { return rt.options.DeclaredToolsLimit }

// guardedFiles returns the state file and the present [Options.Guarded].
func (rt *Runtime) guardedFiles() []string {
	return append([]string{rt.options.State}, rt.options.Guarded...)
}
