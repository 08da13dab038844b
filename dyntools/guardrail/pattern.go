package guardrail

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
)

// pattern is an expression whose every match has some text.
type pattern struct{ *regexp.Regexp }

func compile(expression string) (pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return pattern{}, fmt.Errorf("not a regular expression in Go's syntax: %s", fault.Code)
	} else if err != nil {
		return pattern{}, err
	}
	if matchesEmpty(tree) {
		return pattern{}, errors.New("the expression matches the empty text; it must need at least one character")
	}
	compiled, err := regexp.Compile(expression)
	return pattern{compiled}, err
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
