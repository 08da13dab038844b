package index

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// eachWord calls use with each run of letters and digits. A script that is written
// without spaces makes runs of its own.
func eachWord(text string, use func(word string, unspaced bool)) {
	text = norm.NFKC.String(text)
	start := -1 // where the current word begins, or -1 between words
	unspaced := false
	for at, r := range text {
		inWord := unicode.IsLetter(r) || unicode.IsNumber(r) || start >= 0 && joins(r)
		if start >= 0 && (!inWord || !joins(r) && isUnspaced(r) != unspaced) {
			use(text[start:at], unspaced)
			start = -1
		}
		if start < 0 && inWord {
			start = at
			unspaced = isUnspaced(r)
		}
	}
	if start >= 0 {
		use(text[start:], unspaced)
	}
}

// joins reports whether r belongs to the letter before it, as marks, soft hyphens and joiners
// do.
func joins(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsMark(r) || r == '\u00ad' || r == '\u200c' || r == '\u200d' || r == '\u2060')
}

// isUnspaced reports whether r is of a script that is written without spaces between words.
// Korean counts as one, since its particles are attached to the words.
func isUnspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// fold drops a word's case and accents, and a Russian word's ending. FTS5 stems
// the English ones.
func fold(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word)
	}
	word = strings.Map(func(r rune) rune {
		if isAccent(r) {
			return -1
		}
		return r
	}, norm.NFD.String(strings.ReplaceAll(cases.Fold().String(word), "й", shortI)))
	var plain strings.Builder
	for _, r := range word {
		plain.WriteString(plainLetter(r))
	}
	if first, _ := utf8.DecodeRuneInString(word); !unicode.Is(unicode.Cyrillic, first) {
		return plain.String()
	}
	stemmer := snowballstem.NewEnv(plain.String())
	russian.Stem(stemmer)
	return stemmer.Current()
}

// shortI stands in for й while accents are dropped: it is a letter of its own, and
// endings depend on it. No word holds this character.
const shortI = "\x01"

// isAccent reports whether fold drops r. Marks that are vowels, as in Indic scripts, are kept.
func isAccent(r rune) bool {
	return joins(r) && (!unicode.IsMark(r) || unicode.In(r, unicode.Inherited, unicode.Hebrew, unicode.Arabic))
}

// plainLetter returns the plain form of a letter that Unicode does not decompose.
func plainLetter(r rune) string {
	switch r {
	case rune(shortI[0]):
		return "й"
	case 'æ':
		return "ae"
	case 'œ':
		return "oe"
	case 'ø':
		return "o"
	case 'ł':
		return "l"
	case 'đ', 'ð':
		return "d"
	case 'ı':
		return "i"
	}
	return string(r)
}

// eachPair calls use with every two neighbouring characters.
func eachPair(word string, use func(string)) {
	for at := range word {
		_, first := utf8.DecodeRuneInString(word[at:])
		if _, second := utf8.DecodeRuneInString(word[at+first:]); second > 0 {
			use(word[at : at+first+second])
		}
	}
}

// terms returns a text as FTS5 is to index it. Where there are no spaces to tell
// words by, each character and each pair is a term.
func terms(text string) string {
	var out strings.Builder
	out.Grow(len(text) + 1)
	add := func(term string) {
		out.WriteString(term)
		out.WriteByte(' ')
	}
	eachWord(text, func(word string, unspaced bool) {
		if !unspaced {
			add(fold(word))
			return
		}
		for _, r := range word {
			add(string(r))
		}
		eachPair(word, add)
	})
	return out.String()
}

// nameTerms leaves out the extension, which tells nothing of a subject.
func nameTerms(name string) string { return terms(strings.TrimSuffix(name, path.Ext(name))) }
