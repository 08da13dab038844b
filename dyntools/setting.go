package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Option is a setting of a [Tool].
type Option func(*Tool)

// ReadOnly says that the tool has no effects, so its calls are not journalled
// and may run twice.
func ReadOnly() Option { return func(t *Tool) { t.readOnly = true } }

// Asks lets the tool ask a person questions while it runs.
func Asks() Option {
	return func(t *Tool) {
		t.asks = true
		t.asksSeldom = false
	}
}

// SeldomAsks is like [Asks], but the tool is declared as one that does not wait,
// so that code-mode scripts can call it. A turn may then end before its question
// is answered, which cancels the call.
func SeldomAsks() Option {
	return func(t *Tool) {
		t.asksSeldom = t.asksSeldom || !t.asks
		t.asks = true
	}
}

// Resumable says that a call that was cut off at a question may run again from
// the top. The same questions then get their recorded answers.
func Resumable() Option { return func(t *Tool) { t.resumable = true } }

// Defer has Codex leave the tool out of the prompt until the model searches for
// it.
func Defer() Option { return func(t *Tool) { t.deferred = true } }

// NeverDefer undoes an earlier [Defer].
func NeverDefer() Option { return func(t *Tool) { t.deferred = false } }

// Costly is for a tool whose result is paid for, and so is not thrown away. A
// success that it returns when its time is up stands, and one that cannot be
// recorded follows the failure that says so. A stopped turn still gets nothing.
// After an unknown outcome, the model is told to ask the person before a retry.
func Costly() Option { return func(t *Tool) { t.costly = true } }

// Timeout bounds a call's running time, which is otherwise a minute, or a day for a
// [Background] tool. The clock stands still while a person is asked.
func Timeout(limit time.Duration) Option {
	return func(t *Tool) {
		t.timeout = limit
		if limit <= 0 {
			t.refuse(errors.New("the timeout must be positive"))
		}
	}
}

// DefaultTimeout is for a toolset whose tools need another default than a minute. It gives way to
// [Timeout], and to the day that a [Background] tool gets, so it must come after those options.
func DefaultTimeout(limit time.Duration) Option {
	return func(t *Tool) {
		if !t.background {
			t.timeout = cmp.Or(t.timeout, limit)
		}
	}
}

// Background lets a call that takes long go on as a job. Its request then gets a
// [protocol.JobHandle], and its outcome goes to [Events.Completed].
func Background() Option { return func(t *Tool) { t.background = true } }

// BackgroundAfter is how long a call of a [Background] tool may run as an ordinary
// call. The default is 10 s.
func BackgroundAfter(wait time.Duration) Option {
	return func(t *Tool) {
		t.backgroundAfter = wait
		if wait < 0 {
			t.refuse(errors.New("the wait before a call becomes a job must not be negative"))
		}
	}
}

// RunsInWorker has the calls of a [Background] tool run in the runtime's [Worker], so that
// they outlive this process. The tool must need nothing that only this process has.
func RunsInWorker() Option { return func(t *Tool) { t.usesWorker = true } }

// KeepOutputSoFar adds to a timeout the text that the tool returns once its
// context has ended. No guardrail can look at that any more, so a tool with output
// guardrails loses it.
func KeepOutputSoFar() Option { return func(t *Tool) { t.keepsOutput = true } }

// Approval has a person approve each call before it runs.
func Approval() Option {
	return func(t *Tool) { t.approval = func(json.RawMessage) (bool, error) { return true, nil } }
}

// ApprovalIf has a person approve the calls for whose arguments needed is true.
// So are those that spell a name of A in another case, which the tool may read
// differently.
func ApprovalIf[A any](needed func(arguments A) bool) Option {
	return func(t *Tool) {
		t.approval = func(raw json.RawMessage) (bool, error) {
			arguments, err := decodeValue[A](raw)
			return err == nil && (foldsCase[A](raw) || needed(arguments)), err
		}
	}
}

// AllowCallers says who may call the tool. The default is [protocol.Direct].
func AllowCallers(callers ...protocol.CallerType) Option {
	return func(t *Tool) {
		t.callers = slices.Clone(callers)
		if len(callers) == 0 {
			t.refuse(errors.New("the allowed callers must not be empty"))
		}
		for i, caller := range callers {
			if caller != protocol.Direct && caller != protocol.Programmatic {
				const unknown = "an allowed caller must be %q or %q, not %q"
				t.refuse(fmt.Errorf(unknown, protocol.Direct, protocol.Programmatic, caller))
			} else if slices.Index(callers, caller) != i {
				t.refuse(fmt.Errorf("the allowed caller %q is repeated", caller))
			}
		}
	}
}

// Type names the kind of tool in lists. The default is "function".
func Type(kind string) Option { return func(t *Tool) { t.kind = kind } }

// Vet adds a check of the arguments that a schema cannot express. It runs
// before a person is asked and before anything is journalled.
func Vet(check func(arguments json.RawMessage) error) Option {
	return func(t *Tool) { t.vet = check }
}

// Fingerprint adds to what an approval rests on, which is otherwise the tool's
// declaration and the working folder. When the bytes that take returns change,
// a person is asked again. It must have no effect, and cannot ask or call. An
// error fails the call before anyone is asked.
func Fingerprint(take func(call *Call) ([]byte, error)) Option {
	return func(t *Tool) { t.fingerprint = take }
}

// ExactArguments gives the tool its arguments as the model wrote them. They are
// checked against the schema, but no default is filled in and no number is respelt.
// It is for a tool that passes them on to something that has defaults of its own.
func ExactArguments() Option { return func(t *Tool) { t.exact = true } }

// Refresh is for a tool of a [Toolset] that watches, whose definition may change
// without notice. It is run between a call's approval and its start, within the
// tool's timeout. It must bring the toolset's tools up to date before it returns. If
// the tool has changed, a person is asked again. An error fails the call.
func Refresh(update func(ctx context.Context, call *Call) error) Option {
	return func(t *Tool) { t.refresh = update }
}

// WorksIn is for a tool that does not work in the thread's folder. An approval shows the
// folders that find returns in its place. find cannot ask or call.
func WorksIn(find func(call *Call) []string) Option { return func(t *Tool) { t.folders = find } }
