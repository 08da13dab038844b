package program

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// cannotGoOn says why a program that was taken over cannot be replayed.
type cannotGoOn string

func (c cannotGoOn) Error() string { return "the program could not go on, because " + string(c) }

func (cannotGoOn) Unwrap() error { return dyntools.ErrUnknownOutcome }

func cannotGoOnf(format string, args ...any) error { return cannotGoOn(fmt.Sprintf(format, args...)) }

func divergedf(format string, args ...any) error {
	return cannotGoOnf("its replay diverged: "+format, args...)
}

// replay leads a program through its history, and checks that it does what it did then.
//
// The engine takes one result at a time, and only when the program has nothing else to do. So
// the order of the results decides all that the program does, whenever they arrive.
type replay struct {
	*history
	made  int // how many of the recorded calls the program has made again
	given int // how many of the recorded results it has been sent
	read  int // how many of those it is known to have read
}

// caughtUp reports whether the program has made all its recorded calls.
func (r *replay) caughtUp() bool { return r.made == len(r.calls) }

// due returns the results to send now: those that came before the next recorded call.
func (r *replay) due() []wire.Message {
	from := r.given
	r.given = len(r.results)
	if !r.caughtUp() {
		r.given = r.calls[r.made].after
	}
	return r.results[from:r.given]
}

// match checks a call against the next recorded one, and reports whether that has a result.
func (r *replay) match(call dyntools.ProgramCall) (ended bool, err error) {
	recorded := r.calls[r.made]
	if digestCall(call.Tool, call.Arguments) != recorded.digest {
		return false, divergedf("call %d has another tool or other arguments than before", call.Number)
	}
	r.made++
	return recorded.ended, nil
}

// waits notes that the program waits, and reports whether the replay is over.
func (r *replay) waits(read int) (over bool, err error) {
	r.read = read
	switch {
	case read < r.given:
		return false, nil
	case !r.caughtUp():
		return false, divergedf("it waited where it had made call %d", r.made+1)
	}
	return true, nil
}

// ended judges the end of a program that is still being replayed. cause is why it failed, or
// nil. An end past all that is recorded stands, as the crash came just before it.
func (r *replay) ended(cause error) error {
	switch {
	case errors.Is(cause, context.Canceled), errors.Is(cause, dyntools.ErrUnknownOutcome):
		return cause
	case r.caughtUp() && r.read >= r.passed:
		return cause
	case cause == nil:
		return divergedf("it ended early")
	}
	line, _, _ := strings.Cut(cause.Error(), "\n")
	return divergedf("it ended early (%s)", strings.TrimSuffix(line, "."))
}
