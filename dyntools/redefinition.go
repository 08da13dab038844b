package dyntools

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/deadline"
)

// followTool moves an approved call to the present definition of its tool, and
// checks the call against that. The approval's basis then differs if the tool has
// changed, so a person is asked again.
func (x *execution) followTool() error {
	if err := x.refreshTool(); err != nil {
		return err
	}
	tools := x.rt.tools.Now()
	current := tools.Tool(x.tool.name)
	switch {
	case current == x.tool || tools.Linked(x.tool.name):
		return nil
	case current == nil:
		return x.tool.noLongerExists()
	}
	if err := x.checkCaller(current); err != nil {
		return err
	}
	x.tool = current
	if err := x.validate(); err != nil {
		return failf("The tool %s has changed, so the call did not run. %v", current.name, err)
	}
	return runSteps(x.guardInput, x.connect, x.live.TakeSlot)
}

func (x *execution) refreshTool() error {
	if x.tool.refresh == nil {
		return nil
	}
	limit := x.tool.timeout
	ctx, cancel := deadline.WithTimeoutCause(x.ctx, limit, fmt.Errorf("it did not answer within %v", limit))
	defer cancel()
	err := x.tool.refresh(ctx)
	if err == nil || needsSignIn(err) {
		return err
	}
	return failf("The tool %s could not be checked for changes: %v", x.tool.name, err)
}
