package dyntools

import (
	"errors"
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// followTool moves an approved call to the present definition of its tool, and
// checks the call against that. The approval's basis then differs if the tool has
// changed, so a person is asked again.
func (j *job) followTool() error {
	if err := j.refreshTool(); err != nil {
		return err
	}
	current := j.rt.shelf.now().tools[j.tool.name]
	switch {
	case current == j.tool || j.tool.describe != nil: // a program's tool is remade with every catalog
		return nil
	case current == nil:
		return failf("The tool %s no longer exists, so the call did not run.", j.tool.name)
	}
	if err := j.rt.allow(current, j.call.Caller); err != nil {
		return failf("The call did not run: %v.", err)
	}
	j.adoptTool(current)
	if err := j.validate(); err != nil {
		return failf("The tool %s has changed, so the call did not run. %v", current.name, err)
	}
	return runSteps(j.guardInput, j.connect, j.takeSlot)
}

func (j *job) refreshTool() error {
	if j.tool.refresh == nil {
		return nil
	}
	limit := j.tool.timeout
	ctx, cancel := deadline.WithTimeoutCause(j.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	err := j.tool.refresh(ctx)
	_, needsSignIn := errors.AsType[*protocol.AuthFailure](err)
	if err == nil || needsSignIn {
		return err
	}
	return failf("The tool %s could not be checked for changes: %v", j.tool.name, err)
}

func (j *job) adoptTool(tool *Tool) {
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	j.tool = tool
	j.stored.Resumable = j.stored.Resumable && tool.repeatable()
	if tool.asks && j.asking == nil {
		j.asking = make(chan struct{}, 1)
	}
}
