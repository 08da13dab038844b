package index

import (
	"strings"
	"unicode/utf8"
)

// These bound a query, since FTS5's time is quadratic in the terms that a passage matches.
const (
	maxTerms   = 512
	maxRepeats = 3
)

// stopWords say nothing about a subject. They are indexed, but a query that has other words
// leaves them out.
const stopWords = " a about also am an and any are as at be been being but by can could did do does for from " +
	"had has have he her his how i if in into is it its me my no not of on or our s she should so some such " +
	"t than that the their them then there these they " +
	"this those to was we were what when where which who whom why will with would you your "

// isStopWord reports whether a word is among stopWords. An acronym, such as IT or WHO, is not.
func isStopWord(word string) bool {
	isAcronym := len(word) > 1 && word == strings.ToUpper(word)
	return !isAcronym && strings.Contains(stopWords, " "+strings.ToLower(word)+" ")
}

// HasWords reports whether a query has anything for [Index.ByWords] to match.
func HasWords(query string) bool { return expression(query) != "" }

// expression returns the FTS5 query for any of a text's words, or "" if it has none.
// Each is quoted and holds only letters, digits and marks, so none is syntax.
func expression(query string) string {
	var keywords, common []string
	eachWord(query, func(word string, unspaced bool) {
		switch {
		case unspaced && utf8.RuneCountInString(word) > 1:
			eachPair(word, func(pair string) { keywords = append(keywords, pair) })
		case unspaced:
			keywords = append(keywords, word)
		case isStopWord(word):
			common = append(common, fold(word))
		default:
			keywords = append(keywords, fold(word))
		}
	})
	if len(keywords) == 0 {
		keywords = common
	}
	var quoted []string
	seen := map[string]int{}
	for _, term := range keywords {
		seen[term]++
		if seen[term] <= maxRepeats && len(quoted) < maxTerms {
			quoted = append(quoted, `"`+term+`"`)
		}
	}
	return strings.Join(quoted, " OR ")
}
