package engine

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// file is the name of the model's code in stack traces.
const file = "program"

const noModules = ". There are no modules; a program has only JavaScript's own globals and its tools."

// failure is a sentence for the model.
type failure string

func (f failure) Error() string { return string(f) }

// compile parses the program as a script, so that the value of its last expression is known. A
// script may not return at its top level, so a program that does is wrapped in a function,
// with its line numbers unchanged. returns is 1 in that case, and 0 otherwise.
func (e *engine) compile() (script value, returns int, err error) {
	source := unfenced(e.program.Code)
	script, ok := e.js.compile(file, source)
	if !ok && strings.Contains(e.js.text(script), "return not in a function") {
		source = "(async () => {" + source + "\n})()"
		returns = 1
		script, ok = e.js.compile(file, source)
	}
	if !ok {
		return script, 0, e.thrown("did not run", script)
	}
	// Find integer literals that would be rounded. markRounded puts a letter after all such
	// digits, which is a syntax error in a literal and harmless in a string or a comment.
	if marked := markRounded(source); marked != source {
		if thrown, ok := e.js.compile(file, marked); !ok {
			return script, 0, e.located("did not run", thrown,
				"an integer there is too large for a Number, and would be rounded. End it with n, as a BigInt.")
		}
	}
	return script, returns, nil
}

// unfenced drops a Markdown fence around the code, and keeps the lines' numbers.
// As JavaScript, the fence would be a call of an empty string.
func unfenced(code string) string {
	return regexp.MustCompile("(?s)^(\\s*)```\\w*[ \\t]*(\\r?\\n.*)```\\s*$").ReplaceAllString(code, "$1$2")
}

// markRounded puts a letter after each run of digits that, as a literal, would
// be an integer that a Number does not keep.
func markRounded(source string) string {
	numbers := regexp.MustCompile(`\.?\b(0[xXoObB][0-9a-fA-F_]{14,}|[1-9][0-9_]{15,})\b(\.[0-9]+)?`)
	return numbers.ReplaceAllStringFunc(source, func(literal string) string {
		const longest = 1100 // as digits of any base, more than a Number reaches
		if len(literal) > longest && !strings.Contains(literal, ".") {
			return literal + "z"
		}
		exact, ok := new(big.Int).SetString(literal[:min(len(literal), longest)], 0)
		if !ok {
			return literal
		}
		if nearest, _ := exact.Float64(); strconv.FormatFloat(nearest, 'f', -1, 64) != exact.String() {
			return literal + "z"
		}
		return literal
	})
}

// thrown explains an exception.
func (e *engine) thrown(what string, exception value) error {
	return e.located(what, exception, "")
}

// located says where an exception comes from, with the given cause or its own.
func (e *engine) located(what string, exception value, cause string) error {
	stack := ""
	message := "an exception that cannot be shown"
	if parts, ok := e.js.call(e.explain, exception); ok {
		stack = e.js.text(e.js.member(parts, "stack"))
		message = e.js.text(e.js.member(parts, "message"))
	}
	if cause == "" {
		cause = message
	}
	if regexp.MustCompile(`^ReferenceError: (could not load module|'?require'? is not defined)`).MatchString(cause) {
		cause += noModules
	}
	place := regexp.MustCompile(`(?m)[ (]` + file + `:([0-9]+)(:[0-9]+)?\)?$`).FindStringSubmatch(stack)
	if place == nil {
		return failure(fmt.Sprintf("The program %s: %s", what, cause))
	}
	lines := strings.Split(e.program.Code, "\n")
	n, _ := strconv.Atoi(place[1])
	n = max(1, min(n, len(lines)))
	if strings.HasPrefix(cause, "SyntaxError") && regexp.MustCompile(`^\s*(import|export)\b`).MatchString(lines[n-1]) {
		cause += noModules
	}
	line := strings.TrimSpace(lines[n-1])
	return failure(fmt.Sprintf("The program %s at line %d: %s\n  %d | %.200s", what, n, cause, n, line))
}
