package dyntools

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/fence"
	"github.com/toolsidecar/toolsidecar/persist"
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
func (c *Call) Secrets() map[string]string { return maps.Clone(c.secrets) }

// threadSecrets holds, in memory alone, what hosts have declared. The runtime's
// lock guards it.
type threadSecrets struct {
	threads map[string]*ownSecrets
	waiting map[*job]chan struct{} // calls that were taken over, and lack theirs
}

// ownSecrets are those of one thread, which its sub-agents share.
type ownSecrets struct {
	thread string
	heirs  []string // the threads that came to share them
	lent   bool     // a call of an heir has had them, and may outlast the thread: they stay masked
	values map[string]string
	masked []string // all that the thread has had, as a running call may have an earlier one
}

// keepSecretsLocked replaces a thread's secrets, unless declared is nil.
func (rt *Runtime) keepSecretsLocked(threadID string, declared map[string]string) {
	if declared == nil {
		return
	}
	own := rt.secrets.threads[threadID]
	if own == nil || own.thread != threadID {
		own = &ownSecrets{thread: threadID}
		rt.secrets.threads[threadID] = own
	}
	own.values = map[string]string{}
	for name, value := range declared {
		if value = strings.TrimSpace(value); value == "" {
			continue
		}
		if own.values[name] = value; !slices.Contains(own.masked, value) {
			own.masked = append(own.masked, value)
			rt.options.Secrets.Add(value)
		}
	}
	rt.secretsArrivedLocked()
}

// shareSecretsLocked has a thread with no secrets use its parent's. Otherwise a
// model could reach the configured credentials by starting a sub-agent.
func (rt *Runtime) shareSecretsLocked(threadID, parentID string) {
	if own := rt.secrets.threads[parentID]; own != nil && rt.secrets.threads[threadID] == nil {
		rt.secrets.threads[threadID], own.heirs = own, append(own.heirs, threadID)
		rt.secretsArrivedLocked()
	}
}

func (rt *Runtime) secretsArrivedLocked() {
	for j, arrived := range rt.secrets.waiting {
		if j.ownSecretsLocked() != nil {
			delete(rt.secrets.waiting, j)
			j.takeSecretsLocked()
			close(arrived)
		}
	}
}

// dropSecretsLocked forgets the secrets of threads that are closing. It returns
// the drain's callback, until which they stay masked.
func (rt *Runtime) dropSecretsLocked(done func(error), threadIDs ...string) func(error) {
	var masked []string
	for _, id := range threadIDs {
		own := rt.secrets.threads[id]
		if delete(rt.secrets.threads, id); own == nil || own.thread != id {
			continue
		}
		for _, heir := range own.heirs {
			if rt.secrets.threads[heir] == own {
				delete(rt.secrets.threads, heir)
			}
		}
		if !own.lent {
			masked = append(masked, own.masked...)
		}
	}
	return func(err error) {
		if err == nil { // or else a tool that has them may still run
			rt.options.Secrets.takeBack(masked)
		}
		done(err)
	}
}

// unusedSecrets warns of names that no tool reads: after a slip of the pen, the
// thread would use the configured credentials.
func (c *catalog) unusedSecrets(declared map[string]string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !slices.ContainsFunc(c.sorted(), func(t *Tool) bool { return slices.Contains(t.secretNames, name) }) {
			warnings = append(warnings, fmt.Sprintf("no tool reads the secret %.80q", name))
		}
	}
	return warnings
}

func (j *job) ownSecretsLocked() (found map[string]string) {
	own := j.rt.secrets.threads[j.stored.ThreadID]
	if own == nil || j.tool == nil {
		return nil
	}
	for _, name := range j.tool.secretNames {
		if value, ok := own.values[name]; ok {
			if found == nil {
				found = map[string]string{}
			}
			found[name] = value
		}
	}
	return found
}

// takeSecretsLocked gives a call its thread's secrets, unless it has some. The
// job's goroutine must not be running, or must be waiting for them.
func (j *job) takeSecretsLocked() {
	if j.secrets == nil {
		j.secrets = j.ownSecretsLocked()
		if own := j.rt.secrets.threads[j.stored.ThreadID]; j.secrets != nil && own.thread != j.stored.ThreadID {
			own.lent = true
		}
	}
	j.stored.OwnSecrets = j.stored.OwnSecrets || j.secrets != nil
}

// bringsSecrets reports whether the call runs with its thread's secrets.
func (j *job) bringsSecrets() bool {
	if j.tool.secretNames == nil {
		return false
	}
	j.rt.mu.Lock()
	defer j.rt.mu.Unlock()
	return j.stored.OwnSecrets
}

// awaitSecrets holds back a call that was begun with secrets which this process
// has not been told. Like one that waits on a person, it holds no slot, expires,
// and is detached at the end of input.
func (j *job) awaitSecrets() error {
	if !j.bringsSecrets() {
		return nil
	}
	rt, arrived := j.rt, make(chan struct{})
	rt.mu.Lock()
	j.takeSecretsLocked()
	lacking := j.secrets == nil && j.activeLocked()
	if lacking {
		rt.secrets.waiting[j] = arrived
		if j.releaseSlotLocked(); rt.finishing {
			rt.detachSecretlessLocked()
		}
	}
	rt.mu.Unlock()
	if lacking {
		j.progress("Waiting until the host declares the thread's secrets again.")
		select {
		case <-arrived:
		case <-j.ctx.Done():
		case <-time.After(rt.options.QuestionExpiry):
		}
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	delete(rt.secrets.waiting, j)
	if j.call.secrets = j.secrets; j.secrets == nil && j.ctx.Err() == nil {
		return &failure{state: protocol.CallCancelled, text: "The call did not run: it was begun with the thread's own secrets, and they were not declared again."}
	}
	return j.ctx.Err()
}

func (rt *Runtime) detachSecretlessLocked() {
	var tasks []*fence.Task[*request]
	for j := range rt.secrets.waiting {
		if j.activeLocked() {
			tasks = append(tasks, j.lead.task)
		}
	}
	if len(tasks) > 0 {
		rt.drainLocked(rt.fence.Stop(tasks...), protocol.ReasonLost, persist.Scope{}, rt.logDrain)
	}
}
