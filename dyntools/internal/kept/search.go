package kept

import (
	"context"
	"fmt"
	"strings"
)

const (
	// contextLines is how many lines are shown before a match, and after it.
	contextLines = 3
	// maxContext and maxMatch are how many bytes of such a line are shown, and of one that matches.
	maxContext = 300
	maxMatch   = 1500
)

// searcher fills a page with matches and the lines around them, in the manner of grep -n -C.
type searcher struct {
	*page
	matcher *matcher
	matches int64
	// before holds the latest lines that are not on the page. Its texts are clipped copies.
	before []stretch
	after  int // It counts the lines that are still to follow the last match.
	// The page ends in this line, after so many of its bytes.
	lastLine, lastByte int64
}

// search fills the page, and returns its last line.
func (t *Text) search(ctx context.Context, p *page) (ending string, err error) {
	s := &searcher{page: p, matcher: newMatcher(p.Grep)}
	err = t.scan(ctx, p.Offset, p.Mask, s.take)
	ending = p.ending("There are no more matches")
	if s.matches == 0 {
		ending = fmt.Sprintf("Nothing matches from line %d on. To ignore case, begin grep with (?i).", p.Offset)
	}
	if s.matches == 0 && t.Stored() < t.Size() {
		ending += " The middle that was not kept could not be searched."
	}
	if s.matcher.invalid {
		ending += " grep is not a valid regular expression, so it was taken as plain text."
	}
	return ending, err
}

func (s *searcher) take(line stretch) error {
	if line.gap != "" {
		s.before = s.before[:0]
		s.after = 0
		return nil
	}
	from := s.skipped(line)
	if line.line == s.lastLine {
		from = max(from, int(min(s.lastByte-line.start, int64(len(line.text)))))
	}
	for from < len(line.text) || len(line.text) == 0 && line.line != s.lastLine {
		at := s.matcher.find(line.text[from:])
		if at < 0 {
			break
		}
		var err error
		if from, err = s.addMatch(line, from, from+at); err != nil {
			return err
		}
	}
	if line.line != s.lastLine && line.start == 0 {
		s.addContext(line)
	}
	return nil
}

// addMatch adds the line of a match or, if that is long, the text around the match. The search
// has reached from. It returns where the search goes on.
func (s *searcher) addMatch(line stretch, from, at int) (int, error) {
	size := min(maxMatch, s.room-rowRoom)
	start := from
	if len(line.text)-from > size {
		start = max(from, runeStart(line.text, max(at-size/8, 0)))
	}
	text, used := s.show(line.text[start:], size)
	end := start + used
	if end < len(line.text) || line.more {
		text += fmt.Sprintf(" [... the line goes on at column %d]", line.start+int64(end)+1)
	}
	row := label(line.line, line.start+int64(start), ":") + text + "\n"
	added := s.matches < s.Limit && (s.add(s.lead(line.line)+row) || s.matches == 0 && s.add(row))
	if !added && line.line != s.lastLine {
		return 0, s.stopAt(line.line, 0)
	}
	if !added {
		return 0, s.stopAt(line.line, line.start+int64(start))
	}
	s.matches++
	s.before = s.before[:0]
	s.after = contextLines
	s.lastLine = line.line
	s.lastByte = line.start + int64(end)
	return end, nil
}

// lead returns the rows that come before a match in a line.
func (s *searcher) lead(line int64) string {
	var rows strings.Builder
	if s.lastLine > 0 && line-int64(len(s.before)) > s.lastLine+1 {
		rows.WriteString("--\n")
	}
	for _, earlier := range s.before {
		if earlier.line != line {
			rows.WriteString(s.contextRow(earlier))
		}
	}
	return rows.String()
}

// addContext adds a line that follows a match, or else holds it in case one follows.
func (s *searcher) addContext(line stretch) {
	if s.after > 0 && !line.more && s.add(s.contextRow(line)) {
		s.after--
		s.lastLine = line.line
		return
	}
	s.after = 0
	var room []byte
	if len(s.before) == contextLines {
		room = s.before[0].text[:0]
		s.before = append(s.before[:0], s.before[1:]...)
	}
	line.text = append(room, line.text[:min(len(line.text), 2*maxContext)]...)
	s.before = append(s.before, line)
}

func (s *searcher) contextRow(line stretch) string {
	text, used := s.show(line.text, maxContext)
	if used < len(line.text) {
		text += " [...]"
	}
	return label(line.line, 0, "-") + text + "\n"
}
