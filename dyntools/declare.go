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

// Declare returns what Codex's thread/start needs. With a thread id it also
// records the thread, lifts its fence, and takes over the calls that dead
// processes left in it and open in its sub-agents; their events follow the reply.
//
// Codex keeps a thread's first tools for good. So if one that the thread knows
// has changed or gone, the reply is a [protocol.Conflict] and nothing is done,
// unless the params accept changes.
func (rt *Runtime) Declare(params protocol.DeclareParams) *Pending[protocol.Declaration] {
	if params.Format == protocol.FormatResponses {
		return refused[protocol.Declaration](rt, protocol.Errorf(protocol.InvalidInput, "the format %q is for DeclareResponses", params.Format))
	}
	return declareThread(rt, params, direct, func(tools []*Tool, warnings []string) protocol.Declaration {
		declaration := rt.shelf.declare(tools)
		declaration.Warnings = warnings
		return declaration
	})
}

// declaring is a thread/declare, in a format whose result is D.
type declaring[D any] struct {
	rt     *Runtime
	params protocol.DeclareParams
	reply  *Pending[D]
	choose func([]*Tool) []*Tool
	render func(tools []*Tool, warnings []string) D
	placed bool // the thread was placed and opened ahead of the rest
}

func declareThread[D any](rt *Runtime, params protocol.DeclareParams, choose func([]*Tool) []*Tool, render func([]*Tool, []string) D) *Pending[D] {
	cwd, err := absolute(params.Cwd)
	if err = cmp.Or(params.Check(), err); err != nil {
		return refused[D](rt, err)
	}
	params.Cwd, params.Secrets = cwd, maps.Clone(params.Secrets)
	d := &declaring[D]{rt: rt, params: params, reply: newPending[D](rt), choose: choose, render: render}
	if rt.shelf.refresh(); rt.shelf.now().starting && params.ThreadID != "" {
		if err := d.place(); err != nil {
			return refused[D](rt, err)
		}
	}
	rt.whenStarted(d.run)
	return d.reply
}

// place does what the next message may rely on, and what needs no tools.
func (d *declaring[D]) place() error {
	thread, err := d.rt.threads.update(d.params.ThreadID, func(t *persist.Thread) error {
		t.Workspace, t.Cwd = cmp.Or(d.params.WorkspaceID, t.Workspace), cmp.Or(d.params.Cwd, t.Cwd)
		t.Allowed = allowedBy(d.params)
		return nil
	}, func(error) {}) // run writes it again
	if err != nil {
		return err
	}
	d.placed, d.params.WorkspaceID, d.params.Cwd = true, "", ""
	d.rt.mu.Lock()
	defer d.rt.mu.Unlock()
	d.rt.fence.OpenThread(thread.Workspace, thread.ID)
	d.rt.keepSecretsLocked(thread.ID, d.params.Secrets)
	return nil
}

func (d *declaring[D]) run() {
	rt, p, tools := d.rt, d.reply, d.choose(d.rt.shelf.now().named(d.params.Tools))
	if d.params.ThreadID == "" {
		p.reply(d.render(tools, append(rt.exposed(d.params.Cwd), rt.shelf.now().unknown(d.params.Tools, nil)...)), nil)
		return
	}
	var unsaved error // set on the store's writer, before the takeover runs there
	thread, warnings, err := rt.record(d.params, tools, func(err error) { unsaved = err })
	reply := d.render(tools, warnings)
	if err != nil {
		p.reply(reply, err)
		return
	}
	var taken []*persist.Record
	threads := map[string]persist.Thread{thread.ID: thread}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if !d.placed {
		rt.fence.OpenThread(thread.Workspace, thread.ID)
		rt.keepSecretsLocked(thread.ID, d.params.Secrets)
	}
	rt.doLocked(func(tx *persist.Tx) (err error) {
		if unsaved != nil {
			return nil
		}
		if taken, err = tx.TakeThread(thread.ID); err != nil {
			return err
		}
		if err := rt.loadThreads(threads, taken); err != nil {
			return err
		}
		return rt.loadEffects(tx, taken...)
	}, func(err error) {
		err = cmp.Or(unsaved, err)
		if p.replyLocked(reply, err); err == nil {
			for _, record := range taken {
				rt.shareSecretsLocked(record.ThreadID, thread.ID)
				rt.adoptLocked(record, threads[record.ThreadID])
			}
		}
	})
}

// loadThreads adds the threads of records, which may be sub-agents', by their ids.
func (rt *Runtime) loadThreads(threads map[string]persist.Thread, records []*persist.Record) error {
	for _, r := range records {
		if _, known := threads[r.ThreadID]; known {
			continue
		}
		thread, err := rt.threads.use(r.ThreadID)
		if err != nil {
			return err
		}
		threads[r.ThreadID] = thread
	}
	return nil
}

// record updates a declared thread, unless its tools have changed.
func (rt *Runtime) record(params protocol.DeclareParams, tools []*Tool, saved func(error)) (thread persist.Thread, warnings []string, err error) {
	thread, err = rt.threads.update(params.ThreadID, func(t *persist.Thread) error {
		if changes := rt.shelf.now().changesSince(t.Tools); changes != "" && !params.AcceptChanges {
			return protocol.Errorf(protocol.Conflict, "since the thread was declared, %s; start a new thread, or pass acceptChanges", changes)
		} else if changes != "" {
			warnings = append(warnings, "since the thread was declared, "+changes+"; the model still sees the tools as they were")
		}
		warnings = append(warnings, rt.shelf.now().unknown(params.Tools, t.Tools)...)
		t.Allowed = allowedBy(params)
		t.Workspace, t.Cwd, t.Tools = cmp.Or(params.WorkspaceID, t.Workspace), cmp.Or(params.Cwd, t.Cwd), rt.shelf.now().versions(t.Tools, tools)
		return nil
	}, saved)
	if err != nil {
		return thread, nil, err
	}
	warnings = slices.Concat(warnings, rt.exposed(thread.Cwd), rt.shelf.now().unusedSecrets(params.Secrets))
	for _, warning := range warnings {
		rt.options.Log.Warn().Str("thread", thread.ID).Msg(warning)
	}
	return thread, warnings, nil
}

// allowedBy returns, sorted, the only tools that a declared thread may call, or
// nil for all.
func allowedBy(params protocol.DeclareParams) []string {
	if params.Tools == nil || params.ServeUnlisted {
		return nil
	}
	allowed := append([]string{}, params.Tools...)
	slices.Sort(allowed)
	return allowed
}

// Place records where a thread works, and where it came from. A sub-agent or a
// fork joins the lineage of its source. If it was never declared, it takes that
// one's workspace, tools and folder. A sub-agent with no secrets shares its parent's.
func (rt *Runtime) Place(thread protocol.Thread) error {
	cwd, err := absolute(thread.Cwd)
	if err = cmp.Or(protocol.CheckID("thread.id", thread.ID), err); err != nil {
		return err
	}
	var parent persist.Thread
	if source := cmp.Or(thread.ParentThreadID, thread.ForkedFromID); source != "" {
		if parent, err = rt.threads.use(source); err != nil {
			return err
		}
	}
	log := rt.options.Log.With().Str("thread", thread.ID).Logger()
	var warnings []string
	placed, err := rt.threads.update(thread.ID, func(t *persist.Thread) error {
		if t.Tools == nil && parent.ID != "" {
			t.Workspace, t.Tools, t.Cwd = parent.Workspace, parent.Tools, cmp.Or(t.Cwd, parent.Cwd)
			if thread.ParentThreadID == "" { // a sub-agent follows its parent's list as that changes
				t.Allowed = parent.Allowed
			}
		}
		t.Parent = cmp.Or(t.Parent, thread.ParentThreadID)
		t.ForkedFrom = cmp.Or(t.ForkedFrom, thread.ForkedFromID)
		if cwd != "" && cwd != t.Cwd {
			t.Cwd, warnings = cwd, rt.exposed(cwd)
		}
		return nil
	}, func(err error) {
		if err != nil {
			log.Warn().Err(err).Msg("the thread's folder could not be recorded yet")
		}
	})
	for _, warning := range warnings {
		log.Warn().Msg(warning)
	}
	if err == nil {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		rt.fence.MoveThread(placed.Workspace, placed.ID)
		rt.shareSecretsLocked(placed.ID, thread.ParentThreadID)
	}
	return err
}

// Parent returns the thread that spawned a sub-agent, or "" for any other thread.
func (rt *Runtime) Parent(threadID string) string {
	thread, _ := rt.threads.use(threadID) // a call on the thread reports the error
	return thread.Parent
}

// Known returns the names of the tools that were ever declared for a thread,
// those that have gone included.
func (rt *Runtime) Known(threadID string) []string {
	thread, _ := rt.threads.use(threadID) // a call on the thread reports the error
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
func (rt *Runtime) exposed(cwd string) []string {
	if cwd == "" {
		return nil
	}
	var warnings []string
	for _, file := range append([]string{rt.options.State}, rt.options.Guarded...) {
		if file != "" && (holds(cwd, file) || holds(followLinks(cwd), followLinks(file))) {
			warnings = append(warnings, fmt.Sprintf("the folder %s holds %s, so the agent may be able to approve its own calls or change its tools", cwd, file))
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
