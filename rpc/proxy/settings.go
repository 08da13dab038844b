package proxy

import (
	"cmp"
	"path/filepath"
	"slices"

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
	i := slices.IndexFunc(environments, func(e environment) bool {
		return e.ID == localEnvironment && filepath.IsAbs(e.Cwd)
	})
	if i < 0 {
		return environment{}
	}
	return environments[i]
}

// settings say where a turn works and what it may write. They have the form that
// thread/settings/updated gives them.
type settings struct {
	Cwd          string        `json:"cwd"`
	Environments []environment `json:"environments"`
	Sandbox      sandbox       `json:"sandboxPolicy"`
}

// folder is where the model works: in its local environment, whatever the thread's
// own cwd says.
func (s settings) folder() string { return cmp.Or(localOf(s.Environments).Cwd, s.Cwd) }

// setNextLocked takes the settings of a thread's later turns. The active turn keeps its own.
func (s *session) setNextLocked(t *thread, next settings) {
	t.next = next
	if t.turn.id == "" {
		s.applyLocked(t, next)
	}
}

// movedByClientLocked follows a request that Codex has accepted. Only Codex knows what
// a relative path means, and it reports that in thread/settings/updated.
func (s *session) movedByClientLocked(t *thread, params turnParams) {
	asked := settings{Cwd: params.Cwd, Environments: params.Environments, Sandbox: t.next.Sandbox}
	if filepath.IsAbs(asked.folder()) && asked.folder() != t.next.folder() {
		s.setNextLocked(t, asked)
	}
}

// applyLocked has the thread's calls run under these settings from now on.
func (s *session) applyLocked(t *thread, current settings) {
	if s.door.Stopped() {
		return
	}
	t.current = current
	if folder := current.folder(); folder != t.cwd && filepath.IsAbs(folder) {
		s.placeLocked(protocol.Thread{ID: t.id, Cwd: folder})
	}
	s.checkStateLocked(t)
}

// moveTurnLocked follows turn/settings/update and thread/environment/attach, which
// change the environments of the active turn.
func (s *session) moveTurnLocked(f wire.Frame) {
	s.toCodex.Put(f.Line)
	params, err := paramsOf[struct {
		ThreadID     string        `json:"threadId"`
		TurnID       string        `json:"turnId"`
		Environments []environment `json:"environments"`
		environment
	}](f)
	if params.ID == localEnvironment {
		params.Environments = []environment{params.environment}
	}
	if err != nil || params.Environments == nil {
		return
	}
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		result, err := resultOf[struct {
			Status string `json:"status"`
		}](response)
		t := s.threads[params.ThreadID]
		if err != nil || result.Status == "targetUnavailable" || t == nil || t.turn.hasEnded(params.TurnID) {
			return
		}
		moved := t.current
		moved.Environments = params.Environments
		s.applyLocked(t, moved)
	}
}
