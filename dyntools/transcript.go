package dyntools

import (
	"io"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/kept"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// stderrEnd is how many of stderr's last bytes a success gives.
	stderrEnd   = 4096
	stdoutLabel = "stdout:"
	stderrLabel = "stderr:"
)

// Transcript collects what a process prints, in bounded memory, and makes its result. Both
// streams go into the call's kept output as they come, and the last line stands in for progress.
// For a tool with output guardrails, nothing is kept or shown before they have seen the result.
//
// Each stream takes one writer at a time. Call Close when both have ended, and then one of
// Success and Failure.
type Transcript struct {
	options        TranscriptOptions
	limit          int
	secrets        *Secrets
	stdout, stderr stream
	lastLine       *kept.LastLine // It is nil if no line is shown.
}

// TranscriptOptions say what becomes of a process's stderr.
type TranscriptOptions struct {
	// Hidden are masked in stderr, as the runtime's secrets are everywhere.
	Hidden []string
	// DropStderr has only a failure give stderr.
	DropStderr bool
}

// stream is stdout or stderr.
type stream struct {
	capture *Capture
	masks   *mask.Stream
	// masksCapture says that the capture takes masked text, since no later step knows all the masks.
	masksCapture bool
	source       *kept.Source // It is nil if the stream is not kept as it comes.
	tail         *kept.Tail   // It is nil if none of its lines is shown.
}

// NewTranscript returns the call's transcript. Only the first that a call makes is kept as it grows.
func (c *Call) NewTranscript(options TranscriptOptions) *Transcript {
	t := &Transcript{options: options, limit: maxGuarded}
	var log *kept.Log
	if x := c.execution; x != nil && !c.guarding {
		t.limit = x.rt.options.OutputLimit
		t.secrets = x.rt.options.Secrets
		x.output.hasProcess.Store(true)
		log = x.startLog()
	}
	var hidden *mask.Set
	if len(options.Hidden) > 0 {
		hidden = &mask.Set{}
	}
	for _, text := range options.Hidden {
		hidden.Add(text)
	}
	t.stdout = stream{capture: c.newCapture(), masks: mask.NewStream(t.secrets.set())}
	t.stderr = stream{capture: c.newCapture(), masks: mask.NewStream(t.secrets.set(), hidden), masksCapture: true}
	if log == nil {
		return t
	}
	maskAll := func(text string) string { return hidden.Text(t.secrets.Mask(text)) }
	t.lastLine = kept.NewLastLine(maskAll, c.execution.reportLastLine)
	t.stdout.join(log, t.lastLine)
	if options.DropStderr {
		t.stderr.source = c.execution.startFailureLog().NewSource()
	} else {
		t.stderr.join(log, t.lastLine)
	}
	return t
}

func (x *execution) reportLastLine(line string) {
	if !x.output.ownProgress.Load() {
		x.live.Progress(protocol.Progress{Message: line, FromOutput: true})
	}
}

func (s *stream) join(log *kept.Log, lastLine *kept.LastLine) {
	s.source = log.NewSource()
	s.tail = lastLine.NewTail()
}

// Write never fails.
func (s *stream) Write(p []byte) (int, error) {
	if !s.masksCapture {
		s.capture.add(p)
	}
	if s.masksCapture || s.source != nil {
		s.addMasked(s.masks.Next(p))
	}
	return len(p), nil
}

func (s *stream) addMasked(text []byte) {
	if s.masksCapture {
		s.capture.add(text)
	}
	if s.source != nil {
		s.source.Add(text)
	}
	if s.tail != nil {
		s.tail.Add(text)
	}
}

// Stdout returns the writer for the process's stdout.
func (t *Transcript) Stdout() io.Writer { return &t.stdout }

// Stderr returns the writer for the process's stderr.
func (t *Transcript) Stderr() io.Writer { return &t.stderr }

// AddJSON writes to stdout a whole text that may be JSON, in which an escape could hide a
// secret from the masks of a stream.
func (t *Transcript) AddJSON(text []byte) { _, _ = t.stdout.Write(t.secrets.set().JSON(text)) }

// Close ends both streams.
func (t *Transcript) Close() {
	if t.lastLine != nil {
		t.lastLine.Stop()
	}
	t.stdout.addMasked(t.stdout.masks.End())
	t.stderr.addMasked(t.stderr.masks.End())
}

// Success returns stdout as the result. The model also gets the end of stderr, and the
// sentence ifEmpty if stdout is blank. A program gets neither.
func (t *Transcript) Success(ifEmpty string) Result {
	result := Result{Content: []Content{t.stdout.capture.Text()}, ifEmpty: ifEmpty}
	if t.stderr.capture.Len() > 0 && !t.options.DropStderr {
		stderr := t.stderr.capture.End(stderrEnd)
		stderr.role = asStderr
		result.Content = append(result.Content, stderr)
	}
	return result
}

// Failure returns a failure that has a sentence, and then both streams. They share the output
// limit, so that each gives at least as much as in a success.
func (t *Transcript) Failure(sentence string) Result {
	result := Result{Content: []Content{{Text: sentence, role: asLabel}}, Failed: true}
	stdoutSize := int(min(t.stdout.capture.Len(), int64(t.limit)))
	if stdoutSize > 0 {
		result.Content = append(result.Content, Content{Text: stdoutLabel, role: asLabel}, t.stdout.capture.Text())
	}
	if t.stderr.capture.Len() == 0 {
		return result
	}
	stderr := t.stderr.capture.Text()
	if stdoutSize > t.limit/4 { // A cut in the middle of both would take the end of stdout.
		stderr.keepEnd = max(t.limit-stdoutSize, stderrEnd)
	}
	result.Content = append(result.Content, Content{Text: stderrLabel, role: asLabel}, stderr)
	return result
}

func (r Result) hasStderr() bool {
	return len(r.Content) > 0 && r.Content[len(r.Content)-1].role == asStderr
}

// addNotes ends the items of a success with what only the model is told: ifEmpty if they are
// blank, and stderr. It is all one text, since a host that cuts several may drop the last.
func addNotes(items []protocol.ContentItem, ifEmpty, stderr string) ([]protocol.ContentItem, protocol.Margins) {
	if ifEmpty == "" && stderr == "" {
		return items, protocol.Margins{}
	}
	if len(items) == 0 {
		items = append(items, protocol.TextItem(""))
	}
	last := &items[len(items)-1]
	if last.Text == nil {
		return items, protocol.Margins{}
	}
	own := *last.Text
	text := own
	if len(items) == 1 && strings.TrimSpace(own) == "" {
		text += ifEmpty
	}
	if stderr != "" {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += stderrLabel + "\n" + stderr
	}
	*last = protocol.TextItem(text)
	return items, protocol.Margins{After: len(text) - len(own), Stderr: len(stderr)}
}
