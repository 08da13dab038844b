package kept

import (
	"bytes"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// maxUnfinished is how much of a line a source holds back while it waits for the line's end.
	maxUnfinished = 64 << 10
	// unfinishedWait is how long it does so in a shared log, which somebody may be watching.
	unfinishedWait = 200 * time.Millisecond
	// resumeMark stands between what two runs of one job have printed.
	resumeMark = "\n[The job was taken over here, and its command began again.]\n"
)

// Log collects the masked text of one call. It stays in memory, and costs no file, until it
// is [Long] or shared. It is safe for concurrent use.
type Log struct {
	place Place

	mu      sync.Mutex
	record  persist.Output
	short   []byte  // It is all of the text, until there is an output.
	output  *output // It is nil until the text is stored.
	sources []*Source
	midLine *Source     // It wrote last, and has not ended its line.
	flush   *time.Timer // It is set while an unfinished line of a shared log waits.
	ended   bool
}

// NewLog returns an empty log. It reads the ID, ThreadID, Tool and Shared of record.
func NewLog(place Place, record persist.Output) *Log { return &Log{place: place, record: record} }

// Source is one of the streams that make up a log, such as stderr. Their lines go into the
// log whole, in the order in which they end.
type Source struct {
	log        *Log
	unfinished []byte
}

// NewSource adds a source to the log.
func (l *Log) NewSource() *Source {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &Source{log: l}
	l.sources = append(l.sources, s)
	return s
}

// Add takes the next piece of a source's text.
func (s *Source) Add(text []byte) {
	l := s.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	finished := bytes.LastIndexByte(text, '\n') + 1
	if len(s.unfinished)+len(text)-finished > maxUnfinished {
		finished = len(text)
	}
	if finished > 0 {
		s.flushLocked()
		l.writeLocked(s, text[:finished])
	}
	s.unfinished = append(s.unfinished, text[finished:]...)
	if l.record.Shared && len(s.unfinished) > 0 && l.flush == nil {
		l.flush = time.AfterFunc(unfinishedWait, l.flushLate)
	}
	if l.output != nil {
		l.output.saveGrowth()
	}
}

func (s *Source) flushLocked() {
	s.log.writeLocked(s, s.unfinished)
	s.unfinished = s.unfinished[:0]
}

func (l *Log) flushLate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushLocked()
}

// flushLocked writes the unfinished lines, first the one whose start is written already.
func (l *Log) flushLocked() {
	if l.flush != nil {
		l.flush.Stop()
		l.flush = nil
	}
	if l.midLine != nil {
		l.midLine.flushLocked()
	}
	for _, s := range l.sources {
		s.flushLocked()
	}
}

// writeLocked never lets two sources share a line, where their pieces might spell a secret.
func (l *Log) writeLocked(from *Source, text []byte) {
	if len(text) == 0 {
		return
	}
	if l.midLine != nil && l.midLine != from {
		l.appendLocked([]byte{'\n'})
	}
	l.appendLocked(text)
	l.midLine = from
	if text[len(text)-1] == '\n' {
		l.midLine = nil
	}
}

func (l *Log) appendLocked(text []byte) {
	if l.output == nil && len(l.short)+len(text) <= Long {
		l.short = append(l.short, text...)
		return
	}
	l.storeLocked()
	l.output.write(text)
}

// storeLocked moves the text from memory to the store, unless it is there.
func (l *Log) storeLocked() {
	if l.output != nil {
		return
	}
	l.output = newOutput(l.place, l.record)
	if l.output.record.Size > 0 {
		l.output.write([]byte(resumeMark))
	}
	l.output.write(l.short)
	l.short = nil
}

// Share lets every process read the log, however short, from now on. It waits for no commit.
func (l *Log) Share() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	l.record.Shared = true
	l.storeLocked()
	l.output.record.Shared = true
	l.flushLocked()
	l.output.saveGrowing()
}

// Append adds all of another log, which nothing writes to any more, on a line of its own.
func (l *Log) Append(other *Log) {
	other.mu.Lock()
	defer other.mu.Unlock()
	other.flushLocked()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushLocked()
	if other.output == nil {
		l.writeLocked(nil, other.short)
		return
	}
	if l.midLine != nil {
		l.writeLocked(l.midLine, []byte{'\n'})
	}
	l.storeLocked()
	l.output.append(other.output)
}

// Finish ends the log. It keeps the text if that is long, shared or wanted, and otherwise
// returns nil. rest is added first, as it is.
func (l *Log) Finish(wanted bool, rest []byte) *protocol.KeptOutput {
	l.mu.Lock()
	l.flushLocked()
	l.writeLocked(nil, rest)
	if wanted || l.record.Shared {
		l.storeLocked()
	}
	l.ended = true
	l.mu.Unlock()
	if l.output == nil {
		return nil
	}
	l.output.record.Listed = wanted || l.output.record.Size > Long
	return l.output.finish()
}

// Abandon ends the log of a call that was stopped, even if it was finished. What a job has
// printed can still be read by its id, and any other text is removed.
func (l *Log) Abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	if l.output != nil {
		l.flushLocked()
		l.output.record.Listed = false
		l.output.abandon()
	}
}
