package dyntools

import (
	"cmp"
	"maps"
	"slices"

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
		err := protocol.Errorf(protocol.InvalidInput, "the format %q is for DeclareResponses", params.Format)
		return refused[protocol.Declaration](rt, err)
	}
	return declareThread(rt, params, direct, rt.declaration)
}

// declaring is a thread/declare, in a format whose result is D.
type declaring[D any] struct {
	rt     *Runtime
	params protocol.DeclareParams
	reply  *Pending[D]
	choose func([]*Tool) []*Tool
	render func(tools []*Tool, warnings []string) D
	opened bool // The thread was placed and opened ahead of the rest.
}

func declareThread[D any](
	rt *Runtime, params protocol.DeclareParams, choose func([]*Tool) []*Tool, render func([]*Tool, []string) D,
) *Pending[D] {
	cwd, err := absolute(params.Cwd)
	if err := cmp.Or(params.Check(), err); err != nil {
		return refused[D](rt, err)
	}
	params.Cwd = cwd
	params.Secrets = maps.Clone(params.Secrets)
	d := &declaring[D]{rt: rt, params: params, reply: newPending[D](rt), choose: choose, render: render}
	rt.tools.Refresh()
	if rt.tools.Now().Starting() && params.ThreadID != "" {
		if err := d.openEarly(); err != nil {
			return refused[D](rt, err)
		}
	}
	rt.tools.When("", d.run)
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

func (d *declaring[D]) run() {
	rt := d.rt
	all := rt.tools.Now()
	tools := d.choose(named(all, d.params.Tools))
	if d.params.ThreadID == "" {
		warnings := append(exposed(d.params.Cwd, rt.options), unknownNames(all, d.params.Tools, nil)...)
		d.reply.reply(d.render(tools, warnings), nil)
		return
	}
	var delayed error // The queue's writer sets it before the takeover, which is queued later.
	thread, warnings, err := d.record(all, tools, func(err error) { delayed = err })
	result := d.render(tools, warnings)
	if err != nil {
		d.reply.reply(result, err)
		return
	}
	d.open(thread)
	share := func(r *persist.Record) { rt.secrets.Share(r.ThreadID, thread.ID) }
	rt.engine.TakeThread(thread.ID, share, func(err error) { d.reply.give(result, cmp.Or(delayed, err)) })
}

// record updates the declared thread, unless its tools have changed.
func (d *declaring[D]) record(all snapshot, tools []*Tool, onDelay func(error)) (persist.Thread, []string, error) {
	var warnings []string
	edit := func(t *persist.Thread) error {
		if changes := changesSince(all, t.Tools); changes != "" {
			since := "since the thread was declared, " + changes
			if !d.params.AcceptChanges {
				return protocol.Errorf(protocol.Conflict, "%s; start a new thread, or pass acceptChanges", since)
			}
			warnings = append(warnings, since+"; the model still sees the tools as they were")
		}
		warnings = append(warnings, unknownNames(all, d.params.Tools, t.Tools)...)
		d.place(t)
		t.Tools = versions(all, t.Tools, tools)
		return nil
	}
	thread, err := d.rt.threads.Update(d.params.ThreadID, edit, onDelay)
	if err != nil {
		return thread, nil, err
	}
	warnings = slices.Concat(warnings, exposed(thread.Cwd, d.rt.options), unusedSecrets(all, d.params.Secrets))
	for _, warning := range warnings {
		d.rt.options.Log.Warn().Str("thread", thread.ID).Msg(warning)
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
