package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// template is a command as it was configured. It makes the words of each call.
type template struct {
	config   Config
	declared placeholder.Declared
	// pinned are the scripts that were beside the config when the tool was opened. If one is
	// deleted, a file of the same name in the workspace does not take its place.
	pinned []string
}

// newTemplate checks a command's words, without any I/O.
func newTemplate(config Config) (*template, error) {
	t := &template{config: config, declared: placeholder.DeclaredBy(config.InputSchema)}
	for _, name := range config.AllowDash {
		if _, ok := t.declared[name]; !ok {
			return nil, &dyntools.ConfigError{Key: "allow_dash", Err: fmt.Errorf("%q is not a declared argument", name)}
		}
	}
	if err := t.checkFlags(); err != nil {
		return nil, err
	}
	if err := t.checkCommand(); err != nil {
		return nil, &dyntools.ConfigError{Key: "command", Err: err}
	}
	return t, nil
}

func (t *template) checkCommand() error {
	texts := t.config.Command
	if len(texts) == 0 || strings.TrimSpace(texts[0]) == "" {
		return errors.New(`it needs a program, as in ["wc", "-l", "--", "{path}"]`)
	}
	for _, text := range texts {
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("the word %q holds a NUL character", text)
		}
	}
	words := t.split(texts)
	if words[0].name() != "" {
		return &codeError{name: words[0].name(), place: "the program's word"}
	}
	return scope{}.readCommand(expandFlags(words))
}

// split finds the placeholders in a command's words.
func (t *template) split(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		w := word{text: text, index: i}
		for _, piece := range t.declared.Split(text) {
			w.parts = append(w.parts, part{literal: piece.Literal, slot: t.newSlot(piece.Name)})
		}
		if w.isPlaceholder() {
			w.flag = t.config.Flags[w.name()]
		}
		words[i] = w
	}
	return words
}

// newSlot returns nil for the empty name, which literal text has.
func (t *template) newSlot(name string) *slot {
	if name == "" {
		return nil
	}
	flag, hasFlag := t.config.Flags[name]
	return &slot{
		Traits:    t.declared[name],
		name:      name,
		allowDash: slices.Contains(t.config.AllowDash, name),
		alone:     hasFlag && flag == "",
	}
}

// locate finds the scripts that the command would run now.
func (t *template) locate() location {
	l := locator{dir: t.config.Dir, resolve: t.config.resolve, pinned: t.pinned}
	return l.locate(t.split(t.config.Command))
}

// prepare returns the words that a call is filled into. What they are depends on
// the disk: on where the scripts lie, and on which files the programs' names lead to.
func (t *template) prepare(located location) ([]word, error) {
	words := t.split(located.words)
	if len(slotsOf(words)) != len(slotsOf(t.split(t.config.Command))) {
		return nil, fmt.Errorf("the folder %q has a placeholder in its name; rename it", t.config.Dir)
	}
	if len(slotsOf(words)) == 0 {
		return words, nil
	}
	return words, scope{resolve: t.config.resolve}.readCommand(expandFlags(words))
}

// expand returns the words of one call, or a refusal that names the argument.
func (t *template) expand(located location, raw json.RawMessage) ([]string, error) {
	words, err := t.prepare(located)
	if err != nil {
		return nil, err
	}
	if len(slotsOf(words)) == 0 {
		raw = json.RawMessage("{}") // the arguments only go to stdin, so they need no parsing
	}
	arguments, err := placeholder.Parse(raw)
	if err != nil {
		return nil, err
	}
	return fillWords(words, arguments)
}
