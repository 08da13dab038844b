package proxy

import (
	"cmp"
	"os"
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

// rootHolding returns the first of the roots that holds a file, or a link on the way
// to it: whoever can replace that link can replace the file. It is "" if there is none.
func rootHolding(roots []string, file string) string {
	if len(roots) == 0 {
		return ""
	}
	steps := stepsTo(file)
	for _, root := range roots {
		info, err := os.Stat(root)
		if err == nil && slices.ContainsFunc(steps, func(step os.FileInfo) bool { return os.SameFile(step, info) }) {
			return root
		}
	}
	return ""
}

// stepsTo returns a file and each folder that is passed on the way to it, through links too.
func stepsTo(file string) []os.FileInfo {
	var steps []os.FileInfo
	seen := map[string]bool{}
	for todo := []string{file}; len(todo) > 0; todo = todo[1:] {
		path := todo[0]
		if seen[path] {
			continue
		}
		seen[path] = true
		todo = append(todo, filepath.Dir(path))
		if info, err := os.Stat(path); err == nil {
			steps = append(steps, info)
		}
		if target := linkTarget(path); target != "" {
			todo = append(todo, target)
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil { // a target may have ".." after a link
			todo = append(todo, resolved)
		}
	}
	return steps
}

// linkTarget returns the absolute path that a symbolic link holds, or "" for anything else.
func linkTarget(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	if filepath.IsAbs(target) {
		return target
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return ""
	}
	return filepath.Join(folder, target)
}
