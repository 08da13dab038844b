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
// unless the params accept changes. The reply then has a notice for the model, as it
// has when tools were added.
func (rt *Runtime) Declare(params protocol.DeclareParams) *Pending[protocol.Declaration] {
	if params.Format == protocol.FormatResponses {
		err := protocol.Errorf(protocol.InvalidInput, "the format %q is for DeclareResponses", params.Format)
		return refused[protocol.Declaration](rt, err)
	}
	return declareThread(rt, params, func(all snapshot, tools []*Tool, warnings []string) protocol.Declaration {
		d := rt.declaration(all, tools, params)
		d.Warnings = warnings
		return d
	})
}

// declaring is a thread/declare, in a format whose result is D.
type declaring[D any] struct {
	rt     *Runtime
	params protocol.DeclareParams
	reply  *Pending[D]
	render renderer[D]
	opened bool // The thread was placed and opened ahead of the rest.

	notice     string                // It is for the model.
	toldBefore protocol.ToolVersions // They are what the model knows without it.
}

// renderer makes the declaration of some of the tools in all.
type renderer[D any] func(all snapshot, tools []*Tool, warnings []string) D

func declareThread[D any](rt *Runtime, params protocol.DeclareParams, render renderer[D]) *Pending[D] {
	cwd, err := absolute(params.Cwd)
	if err := cmp.Or(params.Check(), err); err != nil {
		return refused[D](rt, err)
	}
	params.Cwd = cwd
	params.Secrets = maps.Clone(params.Secrets)
	d := &declaring[D]{rt: rt, params: params, reply: newPending[D](rt), render: render}
	rt.announceFolder(cwd)
	project := rt.projectIn(cmp.Or(cwd, rt.folderOf(params.ThreadID)))
	rt.tools.Refresh(project)
	if rt.toolsOf(project).Starting() && params.ThreadID != "" {
		if err := d.openEarly(); err != nil {
			return refused[D](rt, err)
		}
	}
	rt.tools.When(project, "", d.run)
	return d.reply
}

// openEarly does the part that needs no tools, since the next message may rely on it.
func (d *declaring[D]) openEarly() error {
	place := func(t *persist.Thread) error {
		d.place(t)
		return nil
	}
	thread, err := d.rt.threads.Update(d.params.ThreadID, place, func(error) {}) // run writes it again.
	if err != nil {
		return err
	}
	d.open(thread)
	d.params.WorkspaceID = ""
	d.params.Cwd = ""
	return nil
}

func (d *declaring[D]) place(t *persist.Thread) {
	t.Workspace = cmp.Or(d.params.WorkspaceID, t.Workspace)
	t.Cwd = cmp.Or(d.params.Cwd, t.Cwd)
	t.Allowed = allowedBy(d.params)
}

// open lifts the thread's fence, once it has its secrets.
func (d *declaring[D]) open(thread persist.Thread) {
	if !d.opened {
		d.opened = true
		d.rt.secrets.Keep(thread.ID, d.params.Secrets)
		d.rt.engine.OpenThread(thread.Workspace, thread.ID)
	}
}

func (d *declaring[D]) run(all snapshot) {
	rt := d.rt
	tools := rt.toDeclare(all, d.params)
	if d.params.ThreadID == "" {
		warnings := append(rt.exposed(d.params.Cwd), unknownNames(all, d.params.Tools, nil)...)
		d.reply.reply(d.render(all, tools, warnings), nil)
		return
	}
	var delayed error // The queue's writer sets it before the takeover, which is queued later.
	thread, warnings, err := d.record(all, tools, func(err error) { delayed = err })
	result := d.render(all, tools, warnings)
	if err != nil {
		d.reply.reply(result, err)
		return
	}
	if forCodex, ok := any(&result).(*protocol.Declaration); ok {
		forCodex.Notice = d.notice
	}
	d.open(thread)
	share := func(r *persist.Record) { rt.secrets.Share(r.ThreadID, thread.ID) }
	rt.engine.TakeThread(thread.ID, share, func(err error) {
		err = cmp.Or(delayed, err)
		if err != nil && d.notice != "" { // The host does not get the notice, so its next try must.
			err = protocol.Join(err, rt.NoteTold(thread.ID, d.toldBefore))
		}
		d.reply.give(result, err)
	})
}

// record updates the declared thread, unless its tools have changed.
func (d *declaring[D]) record(all snapshot, tools []*Tool, onDelay func(error)) (persist.Thread, []string, error) {
	allowed := d.allowed() // A parent's record cannot be read while the thread's is being changed.
	var warnings []string
	edit := func(t *persist.Thread) error {
		if changes := changesSince(all, t.Tools); changes.count() > 0 {
			if !d.params.AcceptChanges { // A host is given every name.
				since := changes.describe(changes.count())
				return protocol.Errorf(protocol.Conflict, "%s; pass acceptChanges, or start a new thread", since)
			}
			warnings = append(warnings, changes.describe(namesInWarning)+whatModelKnows(*t))
		}
		warnings = append(warnings, unknownNames(all, d.params.Tools, t.Tools)...)
		d.place(t)
		d.tell(all, t, tools, allowed)
		t.Tools = versions(all, t.Tools, d.recorded(tools))
		return nil
	}
	thread, err := d.rt.threads.Update(d.params.ThreadID, edit, onDelay)
	if err != nil {
		return thread, nil, err
	}
	warnings = slices.Concat(warnings, d.rt.exposed(thread.Cwd), unusedSecrets(all, d.params.Secrets))
	for _, warning := range warnings {
		d.rt.options.Log.Warn().Str("thread", thread.ID).Msg(warning)
	}
	return thread, warnings, nil
}

// allowed returns the only tools that the thread may call once it is declared, or nil for all.
func (d *declaring[D]) allowed() []string {
	thread, _ := d.rt.threads.Use(d.params.ThreadID) // The update that follows reports the error.
	thread.Allowed = allowedBy(d.params)
	return d.rt.threads.Allowed(thread)
}

func whatModelKnows(t persist.Thread) string {
	if t.Told == nil {
		return "; the model still sees the tools as they were"
	}
	return "; the model gets a notice of that"
}

// tell works out the notice for the model, and records it as given. A thread that was first
// declared with no find_tools gets none.
func (d *declaring[D]) tell(all snapshot, t *persist.Thread, declared []*Tool, allowed []string) {
	begins := t.Tools == nil && canFind(all) && slices.ContainsFunc(declared, (*Tool).isFinder)
	if d.params.ServeUnlisted || t.Told == nil && !begins {
		return
	}
	notice := noticeOf(all, t.Told, callable(all, allowed))
	d.toldBefore = t.Told
	t.Told = notice.Versions
	if !begins {
		d.notice = notice.Text
	}
}

// recorded returns the declared tools that the thread is noted as knowing. If the host serves other
// tools than it lists, those are the ones that it names: it may have a tool by the name of another.
func (d *declaring[D]) recorded(tools []*Tool) []*Tool {
	if d.params.Tools == nil || !d.params.ServeUnlisted {
		return tools
	}
	unnamed := func(t *Tool) bool { return t.own && !slices.Contains(d.params.Tools, t.name) }
	return slices.DeleteFunc(slices.Clone(tools), unnamed)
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
			t.Told = source.Told
			t.Cwd = cmp.Or(t.Cwd, source.Cwd)
			if thread.ParentThreadID == "" { // A sub-agent follows its parent's list as that changes.
				t.Allowed = source.Allowed
			}
		}
		t.Parent = cmp.Or(t.Parent, thread.ParentThreadID)
		t.ForkedFrom = cmp.Or(t.ForkedFrom, thread.ForkedFromID)
		if cwd != "" && cwd != t.Cwd {
			t.Cwd = cwd
			warnings = rt.exposed(cwd)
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
	rt.projectIn(placed.Cwd) // The host learns that the folder is served.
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
func (rt *Runtime) exposed(cwd string) []string {
	if cwd == "" {
		return nil
	}
	var warnings []string
	for _, file := range rt.guardedFiles() {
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
