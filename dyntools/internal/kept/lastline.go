package kept

import (
	"strings"
	"sync"
	"time"
)

const (
	// lineInterval is the least time before a command's first line is reported, and between two.
	lineInterval = 500 * time.Millisecond
	// lineWindow is how many of a stream's last bytes are searched for its last line.
	lineWindow = 2 << 10
	// maxLastLine is how many bytes of that line are reported.
	maxLastLine = 200
)

// LastLine reports the last line that a command has printed, whenever that has changed. No timer
// runs while the command is silent, and a report that blocks holds up no stream.
type LastLine struct {
	mask   func(string) string
	report func(line string)

	mu       sync.Mutex
	due      time.Time   // No report comes sooner.
	timer    *time.Timer // It is set until the report that it starts has been made.
	latest   *Tail       // It has had text since the last report began.
	reported string
	stopped  bool
}

// NewLastLine starts the watch. mask is needed because a colour code may have split a secret.
func NewLastLine(mask func(string) string, report func(line string)) *LastLine {
	return &LastLine{mask: mask, report: report, due: time.Now().Add(lineInterval)}
}

// Tail is the end of one of the command's streams.
type Tail struct {
	watch *LastLine
	text  []byte
}

// NewTail adds a stream to the watch.
func (w *LastLine) NewTail() *Tail { return &Tail{watch: w} }

// Add takes the next piece of a stream's masked text.
func (t *Tail) Add(text []byte) {
	w := t.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || len(text) == 0 {
		return
	}
	text = lastBytes(text, lineWindow)
	t.text = append(t.text[:copy(t.text, lastBytes(t.text, lineWindow-len(text)))], text...)
	w.latest = t
	w.scheduleLocked()
}

func (w *LastLine) scheduleLocked() {
	if w.timer == nil && w.latest != nil && !w.stopped {
		w.timer = time.AfterFunc(time.Until(w.due), w.look)
	}
}

// look runs on the timer's goroutine.
func (w *LastLine) look() {
	line := w.takeLine()
	if line != "" {
		w.report(line)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due = time.Now().Add(lineInterval)
	w.timer = nil
	w.scheduleLocked()
}

// takeLine returns "" if there is nothing new to report.
func (w *LastLine) takeLine() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := strings.TrimSpace(w.mask(plainText(w.latest.text)))
	w.latest = nil
	line := strings.Join(strings.Fields(text[strings.LastIndexByte(text, '\n')+1:]), " ")
	if len(line) > maxLastLine {
		line = string(firstBytes([]byte(line), maxLastLine-len("…"))) + "…"
	}
	if w.stopped || line == "" || line == w.reported {
		return ""
	}
	w.reported = line
	return line
}

// Stop ends the reports. It does not wait for one that is under way.
func (w *LastLine) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
