package dyntools

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ThreadSecrets names the secrets of thread/declare that the tool reads with
// [Call.Secrets]. For a call that has any, they stand in for the connection that
// the tool [Uses], which is then not checked.
func ThreadSecrets(names ...string) Option {
	return func(t *Tool) { t.secretNames = slices.Clone(names) }
}

// Secrets returns those of the tool's [ThreadSecrets] that the thread had when the
// call began, or nil. A call that began with some never runs without: after a
// restart it waits until the thread is declared with them again.
func (c *Call) Secrets() map[string]string {
	if c.execution == nil {
		return nil
	}
	return maps.Clone(c.execution.secrets)
}

// unusedSecrets warns of names that no tool reads: after a slip of the pen, the
// thread would use the configured credentials.
func unusedSecrets(tools snapshot, declared map[string]string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !slices.ContainsFunc(tools.Sorted(), func(t *Tool) bool { return slices.Contains(t.secretNames, name) }) {
			warnings = append(warnings, fmt.Sprintf("no tool reads the secret %.80q", name))
		}
	}
	return warnings
}

// bringsSecrets reports whether the call runs with its thread's secrets.
func (x *execution) bringsSecrets() bool { return x.tool.secretNames != nil && x.stored.OwnSecrets }

// awaitSecrets holds back a call that was begun with secrets which this process
// has not been told. Like one that waits on a person, it holds no slot, expires,
// and is detached at the end of input.
func (x *execution) awaitSecrets() error {
	if !x.bringsSecrets() || x.secrets != nil {
		return nil
	}
	changed := x.takeSecrets()
	if x.secrets != nil {
		return nil
	}
	resume := x.live.Pause()
	defer resume()
	x.progress("Waiting until the host declares the thread's secrets again.")
	expired := time.After(x.rt.options.QuestionExpiry)
	for x.secrets == nil {
		select {
		case <-changed:
			changed = x.takeSecrets()
		case <-x.ctx.Done():
			return x.ctx.Err()
		case <-expired:
			const text = "The call did not run: it was begun with the thread's own secrets, and they were not declared again."
			return &failure{state: protocol.CallCancelled, text: text}
		}
	}
	return nil
}

func (x *execution) takeSecrets() (changed <-chan struct{}) {
	x.secrets, changed = x.rt.secrets.Take(x.live.Stored().ThreadID, x.tool.secretNames)
	return changed
}
