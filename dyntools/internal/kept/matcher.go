package kept

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// matcher finds a pattern both as a regular expression and as plain text, since a model that
// looks for "a[0]" or "foo(" seldom escapes it.
type matcher struct {
	literal    []byte
	expression *regexp.Regexp // It is nil if the pattern is not one, or means no more than its text.
	invalid    bool
	// Every match of expression holds one of clues, in lower case, unless there are none. Looking
	// for those first makes a search for "FAIL|panic" several times as fast.
	clues [][]byte
	lower []byte // Its room is used again for each text.
}

func newMatcher(pattern string) *matcher {
	m := &matcher{literal: []byte(pattern)}
	if regexp.QuoteMeta(pattern) == pattern {
		return m
	}
	var err error
	m.expression, err = regexp.Compile("(?m)" + pattern)
	m.invalid = err != nil
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		m.clues = cluesOf(parsed)
	}
	return m
}

// cluesOf returns texts of which every match holds one, or nil.
func cluesOf(re *syntax.Regexp) (clues [][]byte) {
	switch re.Op {
	case syntax.OpLiteral:
		return [][]byte{bytes.ToLower([]byte(string(re.Rune)))}
	case syntax.OpCapture, syntax.OpPlus:
		return cluesOf(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if others := cluesOf(part); shortest(others) > shortest(clues) {
				clues = others
			}
		}
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			others := cluesOf(choice)
			if others == nil {
				return nil
			}
			clues = append(clues, others...)
		}
	}
	return clues
}

func shortest(texts [][]byte) int {
	if texts == nil {
		return 0
	}
	return len(slices.MinFunc(texts, func(a, b []byte) int { return len(a) - len(b) }))
}

// find returns where the first match starts, or -1.
func (m *matcher) find(text []byte) int {
	at := bytes.Index(text, m.literal)
	if m.expression == nil || m.lacksClues(text) {
		return at
	}
	if found := m.expression.FindIndex(text); found != nil && (at < 0 || found[0] < at) {
		return found[0]
	}
	return at
}

// lacksClues reports whether the expression cannot match. It judges only ASCII, whose cases are simple.
func (m *matcher) lacksClues(text []byte) bool {
	if m.clues == nil {
		return false
	}
	m.lower = append(m.lower[:0], text...)
	for i, b := range m.lower {
		if b >= utf8.RuneSelf {
			return false
		}
		if 'A' <= b && b <= 'Z' {
			m.lower[i] += 'a' - 'A'
		}
	}
	return !slices.ContainsFunc(m.clues, func(clue []byte) bool { return bytes.Contains(m.lower, clue) })
}
