package dyntools

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Place records where a thread works, and where it came from. A sub-agent or a
// fork joins the lineage of its source. If it was never declared, it takes that
// one's workspace, tools and folder. A sub-agent with no secrets shares its parent's.
func (rt *Runtime) Place(thread protocol.Thread) error {
	cwd, err := absolute(thread.Cwd)
	if err := cmp.Or(protocol.CheckID("thread.id", thread.ID), err); err != nil {
		return err
	}
	var source persist.Thread
	if id := cmp.Or(thread.ParentThreadID, thread.ForkedFromID); id != "" {
		if source, err = rt.threads.Use(id); err != nil {
			return err
		}
	}
	var warnings []string
	edit := func(t *persist.Thread) error {
		if t.Tools == nil && source.ID != "" {
			t.Workspace = source.Workspace
			t.Tools = source.Tools
			t.Cwd = cmp.Or(t.Cwd, source.Cwd)
			if thread.ParentThreadID == "" { // A sub-agent follows its parent's list as that changes.
				t.Allowed = source.Allowed
			}
		}
		t.Parent = cmp.Or(t.Parent, thread.ParentThreadID)
		t.ForkedFrom = cmp.Or(t.ForkedFrom, thread.ForkedFromID)
		if cwd != "" && cwd != t.Cwd {
			t.Cwd = cwd
			warnings = exposed(cwd, rt.options)
		}
		return nil
	}
	log := rt.options.Log.With().Str("thread", thread.ID).Logger()
	delayed := func(err error) { log.Warn().Err(err).Msg("the thread's folder could not be recorded yet") }
	placed, err := rt.threads.Update(thread.ID, edit, delayed)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		log.Warn().Msg(warning)
	}
	rt.engine.MoveThread(placed.Workspace, placed.ID)
	rt.secrets.Share(placed.ID, thread.ParentThreadID)
	return nil
}

// Parent returns the thread that spawned a sub-agent, or "" for any other thread.
func (rt *Runtime) Parent(threadID string) string {
	thread, _ := rt.threads.Use(threadID) // A call on the thread reports the error.
	return thread.Parent
}

// Known returns the names of the tools that were ever declared for a thread,
// those that have gone included.
func (rt *Runtime) Known(threadID string) []string {
	thread, _ := rt.threads.Use(threadID) // A call on the thread reports the error.
	return slices.Sorted(maps.Keys(thread.Tools))
}

func absolute(cwd string) (string, error) {
	if cwd == "" {
		return "", nil
	}
	if strings.ContainsRune(cwd, 0) {
		return "", protocol.Errorf(protocol.InvalidInput, "cwd holds a NUL character")
	}
	return filepath.Abs(cwd)
}

// exposed warns of the files that decide what runs and that lie in a folder
// which the agent may be able to write.
func exposed(cwd string, options Options) []string {
	if cwd == "" {
		return nil
	}
	var warnings []string
	for _, file := range append([]string{options.State}, options.Guarded...) {
		if file != "" && (holds(cwd, file) || holds(followLinks(cwd), followLinks(file))) {
			const risk = "the folder %s holds %s, so the agent may be able to approve its own calls or change its tools"
			warnings = append(warnings, fmt.Sprintf(risk, cwd, file))
		}
	}
	return warnings
}

func holds(folder, file string) bool {
	file, _ = filepath.Abs(file)
	relative, err := filepath.Rel(folder, file)
	return err == nil && filepath.IsLocal(relative)
}

// followLinks returns a path as it is if it leads to no file.
func followLinks(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}
