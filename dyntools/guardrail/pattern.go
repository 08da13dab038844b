package guardrail

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// pattern is an expression whose every match has some text. Unless it says
// otherwise, its ^ and $ match at each line.
type pattern struct{ *regexp.Regexp }

func compile(expression string) (pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl&^syntax.OneLine)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return pattern{}, fmt.Errorf("not a regular expression in Go's syntax: %s", fault.Code)
	} else if err != nil {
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

// allowCRLF lets each $ take the CR of a line's end.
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

// matchesEmpty also knows of an empty match within a text, as \b has.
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
