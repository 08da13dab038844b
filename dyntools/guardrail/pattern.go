package guardrail

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// pattern is a regular expression that never matches empty text. Unless its flags say
// otherwise, ^ and $ match at each line.
type pattern struct{ *regexp.Regexp }

func compile(expression string) (pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl&^syntax.OneLine)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return pattern{}, fmt.Errorf("not a regular expression in Go's syntax: %s", fault.Code)
	}
	if err != nil {
		return pattern{}, err
	}
	if matchesEmpty(tree) {
		return pattern{}, errors.New("the expression matches the empty text; it must need at least one character")
	}
	allowCRLF(tree)
	compiled, err := regexp.Compile(tree.String())
	if err != nil { // its text would quote the expression
		return pattern{}, errors.New("the expression is too large")
	}
	return pattern{compiled}, nil
}

// allowCRLF makes each $ also match before a CRLF. The CR becomes part of the match.
func allowCRLF(tree *syntax.Regexp) {
	for _, part := range tree.Sub {
		allowCRLF(part)
	}
	if tree.Op == syntax.OpEndLine {
		end, _ := syntax.Parse(`(?m)\r?$`, syntax.Perl)
		*tree = *end
	}
}

// replace puts the marker in place of each match, and keeps a CRLF whole.
func (p pattern) replace(text string) string {
	return p.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasSuffix(match, "\r") {
			return marker + "\r"
		}
		return marker
	})
}

// matchesEmpty reports whether an expression can have an empty match anywhere in a text. That
// includes expressions such as \b, which do not match the empty string itself.
func matchesEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpNoMatch, syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpRepeat:
		return tree.Min == 0 || matchesEmpty(tree.Sub[0])
	case syntax.OpAlternate, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(tree.Sub, matchesEmpty)
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !matchesEmpty(part) })
	default:
		return true
	}
}
