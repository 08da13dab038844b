package console

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	barWidth = 24
	// lineInterval is how often progress is printed where it cannot be redrawn.
	lineInterval = 5 * time.Second
)

// Meter follows init jobs. Once shown, it draws a progress bar on a terminal,
// and elsewhere prints a line now and then. It is safe for concurrent use.
type Meter struct {
	out *os.File

	mu      sync.Mutex
	jobs    map[string]protocol.InitJob
	shown   bool
	drawn   int // the length of the bar on the screen
	printed time.Time
}

// NewMeter returns a meter that is not shown yet.
func NewMeter(out *os.File) *Meter { return &Meter{out: out, jobs: map[string]protocol.InitJob{}} }

// Update takes in how a job stands. The bar is erased when the job ends.
func (m *Meter) Update(job protocol.InitJob) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.jobs[job.Tool] = job; m.shown {
		m.draw(job)
	}
}

// Show lets the meter write.
func (m *Meter) Show() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shown = true
	for _, job := range m.jobs {
		m.draw(job)
	}
}

// Jobs returns the latest update of each tool, by name.
func (m *Meter) Jobs() []protocol.InitJob {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.jobs), func(a, b protocol.InitJob) int { return strings.Compare(a.Tool, b.Tool) })
}

func (m *Meter) draw(job protocol.InitJob) {
	line := ""
	if job.State.Active() {
		line = bar(job)
	}
	if !IsTerminal(m.out) {
		if reported := job.Progress != (protocol.InitProgress{}) || job.Message != ""; line != "" && reported && time.Since(m.printed) >= lineInterval {
			m.printed = time.Now()
			fmt.Fprintln(m.out, line)
		}
		return
	}
	width, _, _ := term.GetSize(int(m.out.Fd()))
	if width < 2 {
		width = 80
	}
	// No character takes more columns than bytes, so the line cannot wrap.
	line = strings.ToValidUTF8(line[:min(len(line), width-1)], "")
	if m.drawn > 0 || line != "" {
		fmt.Fprintf(m.out, "\r%*s\r%s", min(m.drawn, width-1), "", line)
	}
	m.drawn = len(line)
}

func bar(job protocol.InitJob) string {
	done, total := job.Progress.DocumentsProcessed, job.Progress.TotalDocuments
	count, filled := fmt.Sprintf("%d/?", done), 0
	if total > 0 {
		share := min(float64(done)/float64(total), 1)
		count, filled = fmt.Sprintf("%3d%% %d/%d", int(100*share), done, total), int(barWidth*share)
	}
	return strings.TrimSpace(fmt.Sprintf("%s [%-*s] %s %s", job.Tool, barWidth, strings.Repeat("#", filled), count, Line(job.Message)))
}
