package kept

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	// frameRoom is what a page sets aside for its first and last lines.
	frameRoom = 700
	// leastRoom is the least that it gives the lines between them.
	leastRoom = 400
	// rowRoom is what a row needs beside its text: a number, and notes on what is left out.
	rowRoom = 150
)

// Query says which lines of an output are wanted.
type Query struct {
	// Grep, unless it is empty, picks the lines that it matches.
	Grep string
	// Offset is the first line to look at, from 1. A negative one counts from the end.
	Offset int64
	// Column is the byte of that line to start at, from 1.
	Column int64
	// Limit, if it is positive, is the most lines or, with Grep, the most matches to give.
	Limit int64
	// Size bounds the answer, in bytes. It is taken as [Long] if it is more.
	Size int
	// Mask masks secrets.
	Mask func(string) string
}

// page collects the rows of an answer.
type page struct {
	Query
	rows strings.Builder
	room int // It is how many bytes all rows may have.
	// These say where the next page starts. nextLine is 0 if there is none.
	nextLine, nextColumn int64
}

// Read answers a query with numbered lines. The first line of the answer says what the output
// is, and the last how to go on.
func (t *Text) Read(ctx context.Context, about persist.Output, q Query) (string, error) {
	lines, err := t.lineCount()
	if err != nil {
		return "", err
	}
	if q.Offset < 0 {
		q.Offset += lines + 1
	}
	q.Offset = max(q.Offset, 1)
	q.Column = max(q.Column, 1)
	if q.Limit <= 0 {
		q.Limit = math.MaxInt64
	}
	p := &page{Query: q, room: max(min(q.Size, Long)-frameRoom, leastRoom)}
	var ending, soFar string
	if about.Growing {
		soFar = " so far"
	}
	switch {
	case lines == 0:
		ending = "It is empty" + soFar + "."
	case q.Offset > lines:
		ending = fmt.Sprintf("There is no line %d. A negative offset counts from the end.", q.Offset)
	case q.Grep == "":
		err = t.scan(ctx, q.Offset, q.Mask, (&lister{page: p}).take)
		ending = p.ending("That is the end" + soFar)
	default:
		ending, err = t.search(ctx, p)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return "", err
	}
	return fmt.Sprintf("[%s]\n%s[%s]", t.heading(about, lines), p.rows.String(), ending), nil
}

func (t *Text) heading(about persist.Output, lines int64) string {
	heading := fmt.Sprintf("%s, from %s: %d lines, %d bytes.", about.ID, about.Tool, lines, t.Size())
	if lost := t.Size() - t.Stored(); lost > 0 {
		heading += fmt.Sprintf(" %d bytes of its middle were not kept.", lost)
	}
	if lost := about.Size - t.Size(); lost > 0 {
		heading += fmt.Sprintf(" %d more bytes could not be kept.", lost)
	}
	if about.Growing {
		heading += " Its job is still running, so more may come."
	}
	return heading
}

// ending says how to go on, or else that there is no more.
func (p *page) ending(noMore string) string {
	switch {
	case p.nextLine == 0:
		return noMore + "."
	case p.nextColumn > 1:
		return fmt.Sprintf("There is more. Go on with offset %d and column %d.", p.nextLine, p.nextColumn)
	}
	return fmt.Sprintf("There is more. Go on with offset %d.", p.nextLine)
}

// stopAt ends the page before a byte of a line.
func (p *page) stopAt(line, before int64) error {
	p.nextLine = line
	p.nextColumn = before + 1
	return errEnough
}

// add adds rows if there is room for all of them.
func (p *page) add(rows string) bool {
	if p.rows.Len()+len(rows) > p.room {
		return false
	}
	p.rows.WriteString(rows)
	return true
}

// show returns as much of text as takes at most size bytes once it is masked and readable.
// used is how many bytes of text that is.
func (p *page) show(text []byte, size int) (shown string, used int) {
	for part := firstBytes(text, size); ; part = firstBytes(part, len(part)*3/4) {
		shown = strings.ReplaceAll(p.Mask(readable(part)), "\n", "␍")
		if len(shown) <= size {
			return shown, len(part)
		}
	}
}

// skipped returns how many bytes of a stretch come before the query's column.
func (p *page) skipped(s stretch) int {
	if s.line != p.Offset {
		return 0
	}
	return runeStart(s.text, int(min(max(p.Column-1-s.start, 0), int64(len(s.text)))))
}

// label returns what a row begins with. before counts the bytes of its line that it starts after.
func label(line, before int64, mark string) string {
	if before > 0 {
		return fmt.Sprintf("%d%s [from column %d] ", line, mark, before+1)
	}
	return fmt.Sprintf("%d%s ", line, mark)
}

// lister fills a page with one line after another.
type lister struct {
	*page
	listed int64
	start  []byte // It has the first bytes of the line, from the query's column on.
	seen   int64  // It counts the bytes of the line that have come.
}

func (l *lister) take(s stretch) error {
	if s.gap != "" {
		l.rows.WriteString(s.gap + "\n") // There is only one, and the frame has room for it.
		return nil
	}
	if l.listed == l.Limit {
		return l.stopAt(s.line, 0)
	}
	fresh := s.text[max(l.skipped(s), int(min(max(l.seen-s.start, 0), int64(len(s.text))))):]
	l.start = append(l.start, fresh[:min(len(fresh), max(Long-len(l.start), 0))]...)
	l.seen = s.start + int64(len(s.text))
	fromColumn := s.line == l.Offset && l.Column > 1
	hasEnough := fromColumn && len(l.start) == Long
	if s.more && !hasEnough {
		return nil
	}
	err := l.addLine(s, fromColumn)
	l.start = l.start[:0]
	l.seen = 0
	l.listed++
	return err
}

// addLine adds the line whose last stretch is s. A line that is too long for any page is
// given by its two ends, unless the query asks for it from a column on.
func (l *lister) addLine(s stretch, fromColumn bool) error {
	var before int64
	if fromColumn {
		before = min(l.Column-1, l.seen)
	}
	text, used := l.show(l.start, l.room-rowRoom)
	if used < len(l.start) && !fromColumn {
		text = l.ends(s)
	}
	if !l.add(label(s.line, before, ":") + text + "\n") {
		return l.stopAt(s.line, before)
	}
	if used < len(l.start) && fromColumn {
		return l.stopAt(s.line, before+int64(used))
	}
	return nil
}

// ends returns the start and the end of a long line, and says how to get the rest.
func (l *lister) ends(last stretch) string {
	size := (l.room - rowRoom) / 6
	start, used := l.show(l.start, size)
	rest := lastBytes(last.text, size/3) // So it fits even if each byte is shown as three.
	end, _ := l.show(rest, 3*size)
	const format = "%s [... %d bytes left out: read them with offset %d and column %d ...] %s"
	return fmt.Sprintf(format, start, l.seen-int64(used+len(rest)), last.line, used+1, end)
}
