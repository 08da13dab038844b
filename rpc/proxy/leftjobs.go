package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// namedJobs bounds the jobs that the line of [leftJobs.line] names.
const namedJobs = 3

// leftJobs follows the jobs that the terminal UI's threads have had, so that a person
// who quits can be told which go on.
type leftJobs struct {
	mu   sync.Mutex
	jobs []leftJob
}

type leftJob struct{ id, tool string }

func (l *leftJobs) add(id, tool string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if job := (leftJob{id, tool}); !slices.Contains(l.jobs, job) {
		l.jobs = append(l.jobs, job)
	}
}

// dropEnded forgets the jobs that have ended. Call it once the runtime is suspended, since
// that ends the jobs that cannot outlive their process.
func (l *leftJobs) dropEnded(ctx context.Context, rt *dyntools.Runtime) {
	l.mu.Lock()
	seen := slices.Clone(l.jobs)
	l.mu.Unlock()
	ended := map[string]bool{}
	for _, left := range seen {
		job, err := rt.Job(left.id).Wait(ctx)
		ended[left.id] = err != nil || job.State.Ended()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = slices.DeleteFunc(l.jobs, func(job leftJob) bool { return ended[job.id] })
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
		names = append(names, fmt.Sprintf("%s (%s)", job.tool, job.id))
	}
	if more := len(l.jobs) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	const line = "Going on in the background: %s. See `toolsidecar jobs%s`; add `stop ID` to end one.\n"
	return fmt.Sprintf(line, strings.Join(names, ", "), flags)
}
