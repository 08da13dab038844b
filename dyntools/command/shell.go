package command

import (
	"strings"

	sh "mvdan.cc/sh/v3/syntax"
)

// quoting is the kind of quotes within which a shell meets a value.
type quoting string

const (
	unquoted     quoting = ""
	singleQuoted quoting = "'"
	doubleQuoted quoting = `"`
)

// quote writes a value so that a shell takes it as it is. The result means the
// same to sh and to fish, and to csh unless it has a line break.
func (q quoting) quote(value string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@+-"
	if value != "" && strings.Trim(value, plain) == "" {
		return value
	}
	// Within single quotes, fish reads a backslash and csh an exclamation mark.
	escaper := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)
	// The quotes that are open are closed for the value, and opened again after it.
	return string(q) + "'" + escaper.Replace(value) + "'" + string(q)
}

func parseShell(script string) (*sh.File, error) {
	return sh.NewParser().Parse(strings.NewReader(script), "")
}

// unquote returns the text that a shell makes of a word. If the shell expands some
// of it, a variable is written as ${NAME}, and anything else as ${_}.
func unquote(parts []sh.WordPart, q quoting) (text string, expands bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *sh.Lit:
			text += unescape(part.Value, q)
			isPattern := strings.ContainsAny(part.Value, "*?") || strings.HasPrefix(text, "~")
			expands = expands || q == unquoted && isPattern
		case *sh.SglQuoted:
			text += part.Value
			expands = expands || part.Dollar
		case *sh.DblQuoted:
			inner, innerExpands := unquote(part.Parts, doubleQuoted)
			text += inner
			expands = expands || innerExpands
		default:
			text += "${" + variableName(part) + "}"
			expands = true
		}
	}
	return text, expands
}

func variableName(part sh.WordPart) string {
	variable, ok := part.(*sh.ParamExp)
	if !ok || variable.Param == nil {
		return "_"
	}
	return variable.Param.Value
}

// unescape takes out the backslashes that a shell would.
func unescape(text string, q quoting) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (q == unquoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
