package kept

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	// maxStretch is about how much of one line is in memory at a time.
	maxStretch = 1 << 20
	// overlap is how much two stretches of a line have in common, so that no match falls between them.
	overlap = 4 << 10
)

// errEnough ends a scan early.
var errEnough = errors.New("no more is wanted")

// stretch is a line of cleaned text, or some of a very long one. Its text is valid only
// during the call that it is given to.
type stretch struct {
	line int64 // It counts from 1.
	// start is how many bytes of the line come before text.
	start int64
	// text has a newline in place of each carriage return, so that ^ and $ match there.
	text []byte
	// more says that the line goes on, in a stretch that repeats the last bytes of this one.
	more bool
	// gap, if set, is the mark for what was not kept. The stretch then has nothing else.
	gap string
}

// scanner splits the parts of a text into stretches.
type scanner struct {
	first   int64 // It is the first line that is wanted.
	mask    func(string) string
	take    func(stretch) error
	cleaner cleaner
	next    stretch // It is being filled.
	changed bool    // The cleaner has taken something out of next.
}

// scan hands take the stretches from a line on, until take fails.
func (t *Text) scan(ctx context.Context, first int64, mask func(string) string, take func(stretch) error) error {
	s := &scanner{first: first, mask: mask, take: take, next: stretch{line: 1}}
	var at int64
	for i, part := range t.parts {
		if i+1 < len(t.parts) && t.parts[i+1].Start.Bytes == part.Start.Bytes+part.Size &&
			t.parts[i+1].Start.Newlines+1 < first {
			at = t.parts[i+1].Start.Bytes // None of this part is wanted.
			continue
		}
		if err := s.enter(part.Start, at); err != nil {
			return err
		}
		err := readPart(part, func(chunk []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return s.split(chunk)
		})
		if err != nil {
			return err
		}
		at = part.Start.Bytes + part.Size
	}
	return s.endUnfinished()
}

// enter goes on to a part. at is where the text before it ends.
func (s *scanner) enter(start persist.OutputPlace, at int64) error {
	switch line := start.Newlines + 1; {
	case at >= start.Bytes || line < s.first:
	case line == s.next.line: // The gap is within a line, whose columns must go on.
		s.next.text = append(s.next.text, gapMark(start.Bytes-at, start)...)
	default:
		if err := s.endUnfinished(); err != nil {
			return err
		}
		if err := s.take(stretch{gap: gapMark(start.Bytes-at, start)}); err != nil {
			return err
		}
	}
	s.next.line = start.Newlines + 1
	return nil
}

func (s *scanner) split(chunk []byte) error {
	if newlines := countNewlines(chunk); s.next.line+newlines < s.first {
		s.next.line += newlines
		return nil
	}
	for raw := range bytes.Lines(chunk) {
		raw, ends := bytes.CutSuffix(raw, []byte{'\n'})
		if s.next.line >= s.first {
			before := len(s.next.text)
			s.next.text = s.cleaner.append(s.next.text, raw)
			s.changed = s.changed || len(s.next.text)-before != len(raw)
		}
		if ends || len(s.next.text) > maxStretch {
			if err := s.emit(!ends); err != nil {
				return err
			}
		}
	}
	return nil
}

// endUnfinished ends a line that has no newline.
func (s *scanner) endUnfinished() error {
	if len(s.next.text) == 0 {
		return nil
	}
	return s.emit(false)
}

func (s *scanner) emit(more bool) (err error) {
	if s.changed { // Without the codes between its letters, a secret may stand whole.
		s.next.text = append(s.next.text[:0], s.mask(string(s.next.text))...)
	}
	text := s.next.text
	if bytes.IndexByte(text, '\r') >= 0 {
		copy(text, bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'}))
	}
	s.next.more = more
	if s.next.line >= s.first {
		err = s.take(s.next)
	}
	if more {
		passed := len(text) - len(lastBytes(text, overlap))
		s.next.start += int64(passed)
		s.next.text = slices.Delete(text, 0, passed)
		return err
	}
	s.next = stretch{line: s.next.line + 1, text: text[:0]}
	s.cleaner = cleaner{}
	s.changed = false
	return err
}
