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

// Update records an init job's state. The bar is erased when the job ends.
func (m *Meter) Update(job protocol.InitJob) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[job.Tool] = job
	if m.shown {
		m.draw(job)
	}
}

// Show starts the display. Until then the meter only records updates.
func (m *Meter) Show() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shown = true
	for _, job := range m.jobs {
		m.draw(job)
	}
}

// Jobs returns the latest update of each tool, sorted by the tool's name.
func (m *Meter) Jobs() []protocol.InitJob {
	m.mu.Lock()
	defer m.mu.Unlock()
	byTool := func(a, b protocol.InitJob) int { return strings.Compare(a.Tool, b.Tool) }
	return slices.SortedFunc(maps.Values(m.jobs), byTool)
}

func (m *Meter) draw(job protocol.InitJob) {
	line := ""
	if job.State.Active() {
		line = bar(job)
	}
	if !IsTerminal(m.out) {
		reported := job.Progress != (protocol.InitProgress{}) || job.Message != ""
		if line != "" && reported && time.Since(m.printed) >= lineInterval {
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
	done := job.Progress.DocumentsProcessed
	total := job.Progress.TotalDocuments
	count := fmt.Sprintf("%d/?", done)
	filled := ""
	if total > 0 {
		share := min(float64(done)/float64(total), 1)
		count = fmt.Sprintf("%3d%% %d/%d", int(100*share), done, total)
		filled = strings.Repeat("#", int(barWidth*share))
	}
	return strings.TrimSpace(fmt.Sprintf("%s [%-*s] %s %s", job.Tool, barWidth, filled, count, Line(job.Message)))
}
