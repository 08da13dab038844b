package proxy

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// localEnvironment is the id of the environment that is this machine.
const localEnvironment = "local"

// environment is a place where a thread's model works.
type environment struct {
	ID    string   `json:"environmentId"`
	Cwd   string   `json:"cwd"`
	Roots []string `json:"runtimeWorkspaceRoots"`
}

// localOf finds this machine among a thread's environments. It is zero if it is not there.
func localOf(environments []environment) environment {
	for _, e := range environments {
		if e.ID == localEnvironment && filepath.IsAbs(e.Cwd) {
			return e
		}
	}
	return environment{}
}

// settings say where a turn works and what it may write. They have the form that
// thread/settings/updated gives them.
type settings struct {
	Cwd          string        `json:"cwd"`
	Environments []environment `json:"environments"`
	Sandbox      sandbox       `json:"sandboxPolicy"`
	Model        string        `json:"model"`
}

// folder is where the model works: in its local environment, whatever the thread's
// own cwd says.
func (s settings) folder() string { return cmp.Or(localOf(s.Environments).Cwd, s.Cwd) }

// folderOfInput returns where the turn works that gets a request's input. An active turn stays where it is.
func (t *thread) folderOfInput(params turnParams) string {
	asked := settings{Cwd: params.Cwd, Environments: params.Environments}.folder()
	if t.turn.id == "" && filepath.IsAbs(asked) {
		return asked
	}
	return t.cwd
}

// setNextLocked takes the settings of a thread's later turns. The active turn keeps its own.
func (s *session) setNextLocked(t *thread, next settings) {
	t.next = next
	if t.turn.id == "" {
		s.applyLocked(t, next)
	}
}

// movedByClientLocked handles a request that Codex has accepted. Only Codex knows what
// a relative path means, and it reports that in thread/settings/updated.
func (s *session) movedByClientLocked(t *thread, params turnParams) {
	t.next.Model = cmp.Or(params.Model, t.next.Model)
	asked := settings{Cwd: params.Cwd, Environments: params.Environments, Sandbox: t.next.Sandbox, Model: t.next.Model}
	if filepath.IsAbs(asked.folder()) && asked.folder() != t.next.folder() {
		s.setNextLocked(t, asked)
	}
}

// applyLocked has the thread's calls run under these settings from now on.
func (s *session) applyLocked(t *thread, current settings) {
	if s.suspended {
		return
	}
	t.current = current
	if folder := current.folder(); folder != t.cwd && filepath.IsAbs(folder) {
		s.placeLocked(protocol.Thread{ID: t.id, Cwd: folder})
	}
	s.checkStateLocked(t)
	s.guardConfigLocked(t)
	s.updateConfigNoticesLocked(t)
}

// moveTurnLocked handles turn/settings/update and thread/environment/attach, which
// change the environments of the active turn.
func (s *session) moveTurnLocked(f wire.Frame) {
	params, err := paramsOf[struct {
		TurnID       string        `json:"turnId"`
		Environments []environment `json:"environments"`
		Model        string        `json:"model"`
		environment
	}](f)
	if params.ID == localEnvironment {
		params.Environments = []environment{params.environment}
	}
	s.passLocked(f, func(t *thread, response wire.Frame) {
		unavailable := valueAt[string](response.Line, "result", "status") == "targetUnavailable"
		if err != nil || unavailable || t.turn.hasEnded(params.TurnID) {
			return
		}
		t.current.Model = cmp.Or(params.Model, t.current.Model)
		if params.Environments == nil {
			return
		}
		moved := t.current
		moved.Environments = params.Environments
		s.applyLocked(t, moved)
	})
}

// sandbox is Codex's sandbox policy. A permission profile is reported as one too.
type sandbox struct {
	Type            string   `json:"type"`
	WritableRoots   []string `json:"writableRoots"`
	ExcludeSlashTmp bool     `json:"excludeSlashTmp"`
	ExcludeTmpdir   bool     `json:"excludeTmpdirEnvVar"`
}

// writableRoots lists what a workspace-write turn may write. env is Codex's environment.
//
// It is empty for the other sandboxes. A read-only agent writes nothing, and one
// with no sandbox can do all that its user can, wherever the state is.
func (s settings) writableRoots(env []string) []string {
	if s.Sandbox.Type != "workspaceWrite" {
		return nil
	}
	// Codex leaves the thread's own cwd out of the policy's roots.
	roots := slices.Concat([]string{s.folder(), s.Cwd}, localOf(s.Environments).Roots, s.Sandbox.WritableRoots)
	if !s.Sandbox.ExcludeSlashTmp {
		roots = append(roots, "/tmp")
	}
	if !s.Sandbox.ExcludeTmpdir {
		roots = append(roots, variable(env, "TMPDIR"))
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) })
}

// variable reads from an environment. A nil one is this process's.
func variable(env []string, name string) string {
	for _, entry := range slices.Backward((&exec.Cmd{Env: env}).Environ()) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
