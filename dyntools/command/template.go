package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// template is a command's words, the program first.
type template []word

// word is one word of a command as it was configured.
type word struct {
	text  string
	parts []placeholder.Part
	// name is its first placeholder's, or empty if it is all literal.
	name string
	// single says that it makes exactly one word in every call.
	single bool
	// dashed names its arguments that may start it with "-".
	dashed []string
}

func newTemplate(texts []string, declared placeholder.Declared, allowDash []string) (template, error) {
	if len(texts) == 0 || strings.TrimSpace(texts[0]) == "" {
		return nil, errors.New(`it needs a program, as in ["wc", "-l", "--", "{path}"]`)
	}
	t := make(template, len(texts))
	for i, text := range texts {
		if strings.ContainsRune(text, 0) {
			return nil, fmt.Errorf("the word %q holds a NUL character", text)
		}
		t[i] = newWord(text, declared, allowDash)
	}
	return t, nil
}

func newWord(text string, declared placeholder.Declared, allowDash []string) word {
	w := word{text: text, parts: declared.Split(text), single: true}
	for _, part := range slices.Backward(w.parts) {
		if part.Name == "" {
			continue
		}
		w.name, w.single = part.Name, w.single && declared[part.Name]
		if slices.Contains(allowDash, part.Name) {
			w.dashed = append(w.dashed, part.Name)
		}
	}
	return w
}

// prefix returns the literal text before the first placeholder.
func (w word) prefix() string {
	if len(w.parts) == 0 {
		return ""
	}
	return w.parts[0].Literal
}

// expand returns the words of one call, or a refusal that names the argument.
func (t template) expand(raw json.RawMessage) ([]string, error) {
	if !slices.ContainsFunc(t, func(w word) bool { return w.name != "" }) {
		raw = json.RawMessage("{}") // spares reading what only goes to stdin
	}
	arguments, err := placeholder.Parse(raw)
	if err != nil {
		return nil, err
	}
	var words []string
	operands := false // a "--" has ended the options
	for _, w := range t {
		if words, err = w.appendTo(words, arguments, operands); err != nil {
			return nil, err
		}
		operands = operands || w.text == "--"
	}
	return words, nil
}

func (w word) appendTo(words []string, arguments placeholder.Arguments, operands bool) ([]string, error) {
	if slices.ContainsFunc(w.parts, func(p placeholder.Part) bool { return p.Name != "" && arguments[p.Name] == nil }) {
		return words, nil
	}
	if len(w.parts) != 1 || w.name == "" || arguments[w.name].Kind() != '[' {
		text, err := w.fill(arguments, operands)
		return append(words, text), err
	}
	var items []jsontext.Value
	if err := jsonv2.Unmarshal(arguments[w.name], &items); err != nil {
		return nil, err
	}
	one := placeholder.Arguments{}
	for _, item := range items {
		one[w.name] = item
		text, err := w.fill(one, operands)
		if err != nil {
			return nil, err
		}
		words = append(words, text)
	}
	return words, nil
}

func (w word) fill(arguments placeholder.Arguments, operands bool) (string, error) {
	text := arguments.Fill(w.parts)
	if strings.ContainsRune(text, 0) {
		i := slices.IndexFunc(w.parts, func(p placeholder.Part) bool {
			return strings.ContainsRune(arguments.Fill([]placeholder.Part{p}), 0)
		})
		return "", fmt.Errorf("%s: a NUL character cannot be passed to a command", w.parts[i].Name)
	}
	if operands || w.prefix() != "" || !strings.HasPrefix(text, "-") {
		return text, nil
	}
	if name := w.starter(arguments); arguments[name].Kind() == '"' && !slices.Contains(w.dashed, name) {
		return "", fmt.Errorf(`%s: the value would start a word with "-", which the command could take for an option`, name)
	}
	return text, nil
}

// starter returns the argument that decides how the word starts: the first that
// is not empty or, where empty ones bare literal text as in "{a}-{b}", the first.
func (w word) starter(arguments placeholder.Arguments) string {
	for _, part := range w.parts {
		if part.Name == "" {
			break
		}
		if placeholder.Text(arguments[part.Name]) != "" {
			return part.Name
		}
	}
	return w.name
}
