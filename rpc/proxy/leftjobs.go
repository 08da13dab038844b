package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// namedJobs bounds the jobs that the line of [leftJobs.line] names.
const namedJobs = 3

// leftJobs finds the jobs of the terminal UI's threads, so that a person who quits can be
// told which go on. Some become jobs only as the UI ends.
type leftJobs struct {
	mu      sync.Mutex
	threads map[string]bool
	jobs    []protocol.Job
}

// addThread does nothing if l is nil.
func (l *leftJobs) addThread(id string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.threads == nil {
		l.threads = map[string]bool{}
	}
	l.threads[id] = true
}

// find is for a runtime that is suspended, since that ends the jobs which cannot outlive their process.
func (l *leftJobs) find(ctx context.Context, rt *dyntools.Runtime) {
	list, _ := rt.Jobs(protocol.JobListParams{}).Wait(ctx) // If they cannot be read, none is named.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = slices.DeleteFunc(list.Jobs, func(job protocol.Job) bool {
		return job.State.Ended() || !l.threads[job.ThreadID]
	})
}

// line returns what to tell the person, or "". flags lead a command to the state file.
func (l *leftJobs) line(flags string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.jobs) == 0 {
		return ""
	}
	var names []string
	for _, job := range l.jobs[:min(len(l.jobs), namedJobs)] {
		names = append(names, fmt.Sprintf("%s (%s)", job.Tool, job.ID))
	}
	if more := len(l.jobs) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	const line = "Going on in the background: %s. See `toolsidecar jobs%s`; add `stop ID` to end one.\n"
	return fmt.Sprintf(line, strings.Join(names, ", "), flags)
}
