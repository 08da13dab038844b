package codexremote

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
)

// The keys of Codex's config that choose the sandbox, and who approves a way out of it.
const (
	keySandbox        = "sandbox_mode"
	keyPermissions    = "default_permissions"
	keyWorkspaceWrite = "sandbox_workspace_write"
	keyWritableRoots  = keyWorkspaceWrite + ".writable_roots"
	keyApprovalPolicy = "approval_policy"
	keyReviewer       = "approvals_reviewer"
)

// access asks for a sandbox mode or for a permission profile. If it is zero, Codex chooses.
type access struct {
	Sandbox     string `json:"sandbox,omitzero"`
	Permissions string `json:"permissions,omitzero"`
}

// openedThread is Codex's result for a thread that it has opened.
type openedThread struct {
	Thread struct {
		ID string `json:"id"`
	} `json:"thread"`
	Roots   []string `json:"runtimeWorkspaceRoots"`
	Sandbox struct {
		Type string `json:"type"`
	} `json:"sandbox"`
	Profile struct {
		ID string `json:"id"`
	} `json:"activePermissionProfile"`
}

// mode returns the thread's sandbox as a value of --sandbox. One that is not known counts as none.
func (t openedThread) mode() string {
	switch t.Sandbox.Type {
	case "readOnly":
		return codexargs.ReadOnly
	case "workspaceWrite":
		return codexargs.WorkspaceWrite
	}
	return codexargs.FullAccess
}

// check fails if Codex gave a thread more than was asked for.
func (asked access) check(t openedThread) error {
	modes := []string{codexargs.ReadOnly, codexargs.WorkspaceWrite, codexargs.FullAccess}
	if asked.Sandbox != "" && slices.Index(modes, t.mode()) > slices.Index(modes, asked.Sandbox) {
		return fmt.Errorf("the sandbox %s was asked for, but Codex gave the thread %q", asked.Sandbox, t.Sandbox.Type)
	}
	if asked.Permissions != "" && t.Profile.ID != asked.Permissions {
		const format = "the permissions %q were asked for, but Codex gave the thread %q"
		return fmt.Errorf(format, asked.Permissions, t.Profile.ID)
	}
	return nil
}

// accessOnResume returns the sandbox that this run names, if it names one. A resumed
// thread would otherwise keep its own, even against the app-server's -c.
func (a *Adapter) accessOnResume(s settings) (access, error) {
	chosen := a.plan.job.Sandbox != "" || s.named(keySandbox) || s.named(keyPermissions)
	if !chosen && !s.named(keyWorkspaceWrite) {
		return access{}, nil
	}
	asked, err := a.accessOfNewThread(s)
	if !chosen && asked.Sandbox != codexargs.WorkspaceWrite { // The table is about another sandbox.
		return access{}, err
	}
	return asked, err
}

// accessOfNewThread returns the sandbox that a new thread would have. Without --sandbox that depends
// on every layer of the config and on the project's trust, so Codex is asked, with a throwaway thread.
func (a *Adapter) accessOfNewThread(s settings) (access, error) {
	params := a.plan.startParams(s)
	if params.Sandbox != "" {
		return params.access, nil
	}
	if a.plan.terminal != nil && a.plan.job.Folder != "" { // Only exec's app-server runs in that folder.
		params.Cwd = a.plan.folder
	}
	params.Ephemeral = true
	params.Source = "thread_title" // The proxy knows that such a thread needs no tools.
	t, err := ask[openedThread](a, methodStart, params)
	if err == nil {
		_, err = ask[struct{}](a, "thread/unsubscribe", protocol.ThreadParams{ThreadID: t.Thread.ID})
	}
	if t.Profile.ID != "" {
		return access{Permissions: t.Profile.ID}, err
	}
	return access{Sandbox: t.mode()}, err
}
