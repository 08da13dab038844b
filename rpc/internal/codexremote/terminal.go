package codexremote

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// terminal is what is known of one terminal UI, across its connections.
type terminal struct {
	// opened is set once it has asked for a thread.
	opened atomic.Bool
	// chosen is set once the person has chosen permissions. The UI then sends them with each turn.
	chosen atomic.Bool
}

// PrepareTerminal returns the plan for a terminal UI, whose app-server runs in the current folder.
func PrepareTerminal(job codexargs.Job) (*Plan, error) {
	p := &Plan{job: job, terminal: &terminal{}}
	return p, p.findFolder()
}

// terminalParams are those with which the UI opens a thread.
type terminalParams struct {
	ThreadID       string                    `json:"threadId,omitzero"`
	Cwd            string                    `json:"cwd,omitzero"`
	Roots          []string                  `json:"runtimeWorkspaceRoots,omitzero"`
	ApprovalPolicy any                       `json:"approvalPolicy,omitzero"`
	Reviewer       any                       `json:"approvalsReviewer,omitzero"`
	Config         map[string]jsontext.Value `json:"config,omitzero"`
	// Predicts marks a fork that has its parent's config, and may bring no other.
	Predicts bool `json:"experimentalPredictionMode,omitzero"`
	access
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option.
}

func (a *Adapter) fromTerminal(f wire.Frame) error {
	switch f.Method {
	case "thread/settings/update":
		if request, _ := wire.Decode[struct {
			Params access `json:"params"`
		}](f.Line); request.Params.Permissions != "" {
			a.plan.terminal.chosen.Store(true)
		}
	case methodStart, methodResume, methodFork:
		request, err := wire.Decode[struct {
			Params terminalParams `json:"params"`
		}](f.Line)
		if request.Params.Predicts {
			break
		}
		if err == nil {
			err = a.completeOpening(f.Method, &request.Params)
		}
		if err != nil {
			return a.reply(f.ID, nil, err)
		}
		return a.send(wire.Message{ID: f.ID, Method: f.Method, Params: wire.Encode(request.Params)})
	}
	return a.passOn(f)
}

// completeOpening adds what a local UI would give the thread.
func (a *Adapter) completeOpening(method string, params *terminalParams) error {
	job, ui := a.plan.job, a.plan.terminal
	folder := params.Cwd
	if folder == "" && params.ThreadID != "" && (job.Profile != "" || job.AddedFolders != nil) {
		folder = a.lastFolder(params.ThreadID)
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	s, err := a.readSettings(folder)
	if err != nil {
		return err
	}
	first := !ui.opened.Swap(true)
	switch {
	case ui.chosen.Load(): // The person's choice outranks the profile's.
		for _, key := range []string{keySandbox, keyPermissions, keyApprovalPolicy, keyReviewer} {
			delete(s.profile, key)
		}
	case params.Permissions != "" || job.Sandbox != "":
	case method == methodStart && s.value(keyPermissions) != nil:
		// The UI sends the nearest sandbox mode in place of named permissions, and so loses all that they deny.
		params.Sandbox = ""
	case method == methodFork && first && job.Opening == "fork":
		// The UI sends nothing, which would leave the fork the sandbox and the approvals of its source.
		params.ApprovalPolicy = cmp.Or(params.ApprovalPolicy, s.value(keyApprovalPolicy), "on-request")
		params.Reviewer = cmp.Or(params.Reviewer, s.value(keyReviewer), "user")
		params.access, err = a.accessOfNewThread(s)
		if params.Roots == nil {
			params.Roots = a.plan.roots(folder, s, params.access)
		}
	}
	if params.Roots == nil && job.AddedFolders != nil {
		params.Roots = a.plan.roots(folder, s, params.access)
	}
	params.Config = overProfile(params.Config, s.profile)
	return err
}

// overProfile adds to a thread's config the keys of a profile that it leaves open.
func overProfile(config map[string]jsontext.Value, profile table) map[string]jsontext.Value {
	if len(profile) == 0 {
		return config
	}
	all := map[string]jsontext.Value{}
	for key, value := range profile {
		all[key] = wire.Encode(value)
	}
	for own := range config { // Codex applies the keys in no fixed order, so none may lie under another.
		maps.DeleteFunc(all, func(key string, _ jsontext.Value) bool {
			return strings.HasPrefix(key, own+".") || strings.HasPrefix(own, key+".")
		})
	}
	maps.Copy(all, config)
	return all
}
