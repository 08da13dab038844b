package index

import (
	"strings"
	"unicode/utf8"
)

// FTS5 takes time by the square of the terms that a passage matches.
const (
	maxTerms   = 512
	maxRepeats = 3
)

// functionWords say nothing of a subject. They are indexed, and a query that has
// other words leaves them out.
const functionWords = " a about also am an and any are as at be been being but by can could did do does for from had has have he her his " +
	"how i if in into is it its me my no not of on or our s she should so some such t than that the their them then there these they " +
	"this those to was we were what when where which who whom why will with would you your "

// isFunctionWord lets capitals stand, as in IT and WHO.
func isFunctionWord(word string) bool {
	return strings.Contains(functionWords, " "+strings.ToLower(word)+" ") && (len(word) == 1 || word != strings.ToUpper(word))
}

// HasWords reports whether a query has anything for [Index.ByWords] to match.
func HasWords(query string) bool { return expression(query) != "" }

// expression returns the FTS5 query for any of a text's words, or "" if it has none.
// Each is quoted and holds only letters, digits and marks, so none is syntax.
func expression(query string) string {
	var telling, common []string
	eachWord(query, func(word string, unspaced bool) {
		switch {
		case unspaced && utf8.RuneCountInString(word) > 1:
			eachPair(word, func(pair string) { telling = append(telling, pair) })
		case unspaced:
			telling = append(telling, word)
		case isFunctionWord(word):
			common = append(common, fold(word))
		default:
			telling = append(telling, fold(word))
		}
	})
	if len(telling) == 0 {
		telling = common
	}
	var quoted []string
	seen := map[string]int{}
	for _, term := range telling {
		if seen[term]++; seen[term] <= maxRepeats && len(quoted) < maxTerms {
			quoted = append(quoted, `"`+term+`"`)
		}
	}
	return strings.Join(quoted, " OR ")
}
