package codexremote

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	methodStart  = "thread/start"
	methodResume = "thread/resume"
	methodFork   = "thread/fork"
)

// threadParams are those of thread/start, thread/resume and thread/fork.
type threadParams struct {
	ThreadID string   `json:"threadId,omitzero"`
	Cwd      string   `json:"cwd,omitzero"`
	Roots    []string `json:"runtimeWorkspaceRoots,omitzero"`
	Model    any      `json:"model,omitzero"`
	Provider any      `json:"modelProvider,omitzero"`
	// ApprovalPolicy is a word or a table.
	ApprovalPolicy any            `json:"approvalPolicy,omitzero"`
	Reviewer       any            `json:"approvalsReviewer,omitzero"`
	Config         map[string]any `json:"config,omitempty"`
	Source         string         `json:"threadSource,omitzero"`
	Ephemeral      bool           `json:"ephemeral,omitzero"`
	ExcludeTurns   bool           `json:"excludeTurns,omitzero"`
	DeferGoal      bool           `json:"deferGoalContinuation,omitzero"`
	access
}

// openThread starts, resumes or forks the job's thread, and returns Codex's result
// if the thread has no wider a sandbox than was asked for.
func (a *Adapter) openThread() (jsontext.Value, error) {
	s, err := a.readSettings(a.plan.folder)
	if err != nil {
		return nil, err
	}
	if err := a.signIn(s); err != nil {
		return nil, err
	}
	method, params, err := a.opening(s)
	if err != nil {
		return nil, err
	}
	result, err := ask[jsontext.Value](a, method, params)
	if err != nil {
		return nil, err
	}
	opened, err := wire.Decode[openedThread](result)
	if added := a.plan.job.AddedFolders; method == methodResume && len(added) > 0 {
		a.turnRoots = withFolders(opened.Roots, a.plan.folder, added)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return result, cmp.Or(err, a.fault, params.check(opened))
}

// opening returns the request that opens the job's thread.
func (a *Adapter) opening(s settings) (method string, params threadParams, err error) {
	job := a.plan.job
	id, err := a.findThread(s)
	switch {
	case err != nil:
		return "", params, err
	case id == "" && job.Opening == "fork":
		return "", params, fmt.Errorf("no thread is named %q", job.Thread)
	case id == "": // Codex too starts a thread if there is none to resume.
		return methodStart, a.plan.startParams(s), nil
	case job.Opening == "fork":
		params, err = a.forkParams(id, s)
		return methodFork, params, err
	}
	params, err = a.resumeParams(id, s)
	return methodResume, params, err
}

func (p *Plan) startParams(s settings) threadParams {
	params := threadParams{
		Config:    s.threadConfig(p.job.TrustsHooks),
		Source:    cmp.Or(p.job.ThreadSource, "user"),
		Ephemeral: p.job.Ephemeral,
		access:    access{Sandbox: p.job.Sandbox},
	}
	if p.job.Model != "" {
		params.Model = p.job.Model
	}
	if p.job.NeverAsks {
		params.ApprovalPolicy = "never"
	}
	if len(p.job.AddedFolders) > 0 {
		params.Roots = p.roots(p.folder, s, params.access)
	}
	return params
}

// roots returns the workspace roots that this run gives a thread in a folder. They take the
// place of those in the config, which count only in the sandbox workspace-write.
func (p *Plan) roots(folder string, s settings, asked access) []string {
	roots := withFolders([]string{folder}, p.folder, p.job.AddedFolders)
	configured := s.value(keySandbox) == codexargs.WorkspaceWrite && s.value(keyPermissions) == nil
	if asked.Sandbox == codexargs.WorkspaceWrite || asked == (access{}) && configured {
		return withFolders(roots, folder, s.writableRoots())
	}
	return roots
}

// reopenParams holds what a resume and a fork share. Such a thread takes the model of this
// run, and keeps its own way of asking for approval unless this run names one.
func (p *Plan) reopenParams(id string, s settings) threadParams {
	params := p.startParams(s)
	params.ThreadID = id
	params.ExcludeTurns = true
	params.Provider = s.provider()
	if params.Model == nil {
		params.Model = s.value("model")
	}
	if s.named(keyApprovalPolicy) && !p.job.NeverAsks {
		params.ApprovalPolicy = s.value(keyApprovalPolicy)
	}
	if s.named(keyReviewer) {
		params.Reviewer = s.value(keyReviewer)
	}
	return params
}

// forkParams gives a fork the folder and the sandbox of this run, and not those of its source.
func (a *Adapter) forkParams(id string, s settings) (params threadParams, err error) {
	params = a.plan.reopenParams(id, s)
	params.Cwd = a.plan.folder
	params.DeferGoal = !params.Ephemeral
	params.access, err = a.accessOfNewThread(s)
	params.Roots = a.plan.roots(a.plan.folder, s, params.access)
	return params, err
}

// resumeParams leaves a thread its folder and its sandbox, unless this run names others.
func (a *Adapter) resumeParams(id string, s settings) (params threadParams, err error) {
	job := a.plan.job
	params = a.plan.reopenParams(id, s)
	params.Source = ""
	params.Roots = nil // --add-dir adds to the thread's own, which are known only once it is open.
	params.access, err = a.accessOnResume(s)
	if params.Sandbox == codexargs.WorkspaceWrite && s.named(keyWritableRoots) {
		params.Roots = a.plan.roots(a.plan.folder, s, params.access)
	}
	if job.Folder != "" || params.Roots != nil {
		params.Cwd = a.plan.folder
	}
	return params, err
}

const (
	keyCredentialStore = "cli_auth_credentials_store"
	storeInMemory      = "ephemeral"
)

// signIn gives the app-server CODEX_API_KEY, which only a local exec reads by itself.
func (a *Adapter) signIn(s settings) error {
	if a.plan.apiKey == "" {
		return nil
	}
	if s.value(keyCredentialStore) != storeInMemory {
		return errors.New("CODEX_API_KEY cannot be used: Codex is set to store it, in place of your own sign-in")
	}
	_, err := ask[struct{}](a, "account/login/start", struct {
		Type   string `json:"type"`
		APIKey string `json:"apiKey"`
	}{"apiKey", a.plan.apiKey})
	if err != nil {
		return fmt.Errorf("use CODEX_API_KEY: %w", err)
	}
	return nil
}
