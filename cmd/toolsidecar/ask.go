package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

const maxFormBytes = 1 << 20

func newAsk() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask QUESTION",
		Short: "Ask a person, from the script of a tool with asks = true",
		Long: `Ask a person, from the script of a tool with asks = true, and print the answer.

The answer to a form is one line of JSON. If the person denies or dismisses the
question, the reason goes to stderr and the exit code is 1.`,
		Example: `  region=$("$TOOLSIDECAR" ask "Which region?" --choice eu --choice us) || exit 1
  "$TOOLSIDECAR" ask "Release details" --schema release.json`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var form nonEmpty
	choices := cmd.Flags().StringArray("choice", nil, "an `ANSWER` to suggest; may be repeated")
	cmd.Flags().Var(&form, "schema", "ask for an object that fits this JSON Schema: `JSON`, or a file's path")
	runWithOtherWords(cmd, true, func(words []string) error {
		if err := argsBetween(1, 1)(cmd, words); err != nil {
			return usageError{err}
		}
		question, err := newQuestion(words[0], *choices, string(form))
		if err != nil {
			return err
		}
		answer, err := command.Ask(cmd.Context(), question)
		if err == nil {
			_, err = fmt.Println(answer)
		}
		return err
	})
	return cmd
}

func newQuestion(text string, choices []string, form string) (question command.Question, err error) {
	question = command.Question{Text: text, Choices: choices}
	if form == "" {
		return question, nil
	}
	if len(choices) > 0 {
		return question, usagef("give --choice or --schema, not both; a form's choices are its enums")
	}
	question.Schema, err = readForm(form)
	if err != nil {
		return question, usagef("--schema: %w", err)
	}
	return question, nil
}

// readForm reads the value of --schema, which is a JSON object or the path of a file with one.
func readForm(word string) (json.RawMessage, error) {
	text := []byte(word)
	if jsontext.Value(text).Kind() != '{' {
		file, err := os.Open(word)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // only read
		text, err = readText(file, maxFormBytes)
		if err != nil {
			return nil, err
		}
	}
	form, err := parseJSON(text)
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return form, nil
}
