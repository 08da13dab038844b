// Package rank orders short documents, such as the definitions of tools, by how well their
// words fit a query. It keeps no index, since the documents change and are few.
package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Field is a part of a document. A word counts for more in a field of greater weight.
type Field struct {
	Text   string
	Weight float64
}

// Document is what is ranked.
type Document []Field

const (
	// A word that only begins like the query's, as "repository" does for "repo", counts this
	// much, if the shorter of the two has at least shortestPrefix bytes.
	prefixShare    = 0.4
	shortestPrefix = 4
	// lengthPenalty says how much less a word counts in a field that has many others.
	lengthPenalty = 0.15
)

// Best returns the indexes of the documents that have a word of the query, best first.
// A word that few documents have counts for more. Equals keep their order.
func Best(query string, documents []Document) []int {
	stems := stemmer{}
	terms := slices.Compact(slices.Sorted(slices.Values(stems.of(query))))
	fits := make([][]float64, len(documents)) // by document, and then by term
	holders := make([]float64, len(terms))
	for i, document := range documents {
		fits[i] = document.fit(terms, stems)
		for term, fit := range fits[i] {
			if fit > 0 {
				holders[term]++
			}
		}
	}
	scores := make([]float64, len(documents))
	var found []int
	for i := range documents {
		for term, fit := range fits[i] {
			rarity := math.Log(1 + (float64(len(documents))-holders[term]+0.5)/(holders[term]+0.5))
			scores[i] += rarity * math.Sqrt(fit) // The root favours having many of the words over one in many places.
		}
		if scores[i] > 0 {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return found
}

// fit says, for each term, how strongly the document has it.
func (d Document) fit(terms []string, stems stemmer) []float64 {
	fits := make([]float64, len(terms))
	for _, field := range d {
		words := stems.of(field.Text)
		weight := field.Weight / (1 + lengthPenalty*math.Log1p(float64(len(words))))
		for i, term := range terms {
			fits[i] += weight * match(term, words)
		}
	}
	return fits
}

func match(term string, words []string) (share float64) {
	for _, word := range words {
		if word == term {
			return 1
		}
		n := min(len(word), len(term))
		if n >= shortestPrefix && word[:n] == term[:n] {
			share = prefixShare
		}
	}
	return share
}

// stemmer remembers the stem of each word that it has seen.
type stemmer map[string]string

// of returns the stems of a text's words.
func (s stemmer) of(text string) []string {
	words := split(text)
	for i, word := range words {
		stem, known := s[word]
		if !known {
			env := snowballstem.NewEnv(strings.ToLower(word))
			english.Stem(env)
			stem = env.Current()
			s[word] = stem
		}
		words[i] = stem
	}
	return words
}

// split returns a text's words. One in camel case gives its parts too, so that "GitHub"
// fits both "github" and "hub".
func split(text string) (words []string) {
	isBreak := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
	for word := range strings.FieldsFuncSeq(text, isBreak) {
		words = append(words, word)
		if parts := partsOf([]rune(word)); len(parts) > 1 {
			words = append(words, parts...)
		}
	}
	return words
}

func partsOf(word []rune) (parts []string) {
	start := 0
	for i := 1; i <= len(word); i++ {
		if i == len(word) || beginsPart(word, i) {
			parts = append(parts, string(word[start:i]))
			start = i
		}
	}
	return parts
}

// beginsPart is true at the H and the R of "getHTTPReply", and at each character of a
// script that is written with no spaces.
func beginsPart(word []rune, i int) bool {
	if isUnspaced(word[i]) || isUnspaced(word[i-1]) {
		return true
	}
	lowerFollows := i+1 < len(word) && unicode.IsLower(word[i+1])
	return unicode.IsUpper(word[i]) && (!unicode.IsUpper(word[i-1]) || lowerFollows)
}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}
