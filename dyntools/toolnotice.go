package dyntools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// This file has what a model is told when the tools of its thread change. The thread's record
// holds the tools as the model was last told of them, so it is told once, whichever process does it.

// ToolNotice returns what a thread's model has yet to be told of its tools. cwd is the folder of
// the turn that will carry it, or "" for the thread's own. It waits for no toolset. Call
// [Runtime.NoteTold] once the model has it. A thread that began with no find_tools gets no notice.
func (rt *Runtime) ToolNotice(threadID, cwd string) protocol.ToolNotice {
	thread, _ := rt.threads.Use(threadID) // A call on the thread reports the error.
	if thread.Told == nil {
		return protocol.ToolNotice{}
	}
	all := rt.toolsIn(cmp.Or(cwd, thread.Cwd))
	return noticeOf(all, thread.Told, callable(all, rt.threads.Allowed(thread)))
}

// NoteTold records that a thread's model knows these versions of its tools: those of a
// [protocol.ToolNotice], or of the declaration with which the thread began.
func (rt *Runtime) NoteTold(threadID string, versions protocol.ToolVersions) error {
	edit := func(t *persist.Thread) error {
		t.Told = versions
		return nil
	}
	delayed := func(err error) {
		rt.options.Log.Warn().Err(err).Str("thread", threadID).Msg("the thread's tools could not be recorded yet")
	}
	_, err := rt.threads.Update(threadID, edit, delayed)
	return err
}

func versionsOf(tools []*Tool) protocol.ToolVersions {
	versions := protocol.ToolVersions{}
	for _, t := range tools {
		versions[t.name] = t.version()
	}
	return versions
}

// noticeOf compares what a model was told with the tools that it may call now.
func noticeOf(all snapshot, told protocol.ToolVersions, tools []*Tool) protocol.ToolNotice {
	// A toolset that is starting may yet bring a tool, or change one. The model hears of those later.
	tools = slices.DeleteFunc(tools, func(t *Tool) bool { return !all.Knows(t.name) })
	now := versionsOf(tools)
	var added, changed, removed []string
	for _, t := range tools {
		name := t.name
		if t.waits() {
			name += " (through " + waitingCallTool + ")"
		}
		switch before, known := told[t.name]; {
		case !known:
			added = append(added, name)
		case before != now[t.name]:
			changed = append(changed, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(told)) {
		switch _, present := now[name]; {
		case present:
		case !all.Knows(name):
			now[name] = told[name]
		default:
			removed = append(removed, name)
		}
	}
	notice := protocol.ToolNotice{Versions: now}
	if len(added)+len(changed)+len(removed) == 0 {
		return notice
	}
	// Codex drops a notice that has the words of the last, as a tool's second change would without the revision.
	revision := digest(fmt.Append(nil, now)) // A map is printed in the order of its keys.
	notice.Text = fmt.Sprintf("The sidecar's tools have changed (revision %x).", revision[:4]) +
		noticeLine("Added", added) + noticeLine("Changed", changed) + noticeLine("Removed", removed)
	if len(added)+len(changed) > 0 {
		notice.Text += "\nYour list of tools does not show this. Get a new or changed tool's description and " +
			"arguments from " + protocol.ToolFindTools + ", and call it through " + protocol.ToolCallTool + "."
	}
	return notice
}

// noticeLineRoom is how many bytes of a notice's line name tools.
const noticeLineRoom = 600

func noticeLine(heading string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	size := 0
	for i, name := range names {
		size += len(name) + len(", ")
		if size > noticeLineRoom {
			return fmt.Sprintf("\n%s: %s, and %d more.", heading, strings.Join(names[:i], ", "), len(names)-i)
		}
	}
	return fmt.Sprintf("\n%s: %s.", heading, strings.Join(names, ", "))
}

// noteChange adds, to a failure for invalid arguments, that the tool is not as the model
// knows it. A change in the middle of a turn comes before any notice.
func (rt *Runtime) noteChange(o engine.Outcome, threadID, project, name string) engine.Outcome {
	if o.Err != nil || o.Handle != nil || o.Result.Success || !strings.HasPrefix(textOf(o.Result), invalidPrefix) {
		return o
	}
	thread, _ := rt.threads.Use(threadID) // With no record there is nothing to compare.
	version := rt.toolsOf(project).Tool(name).version()
	differs := func(known string) bool { return known != "" && known != version }
	if thread.Told != nil && (differs(thread.Told[name]) || differs(thread.Tools[name])) {
		const note = "This tool has changed since you were shown it. " +
			protocol.ToolFindTools + " gives its arguments as they are now."
		o.Result.Items = append(slices.Clip(itemsOf(o.Result)), protocol.TextItem(note))
	}
	return o
}
