package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// maxLabel bounds the path by which a JSON value is labelled, in bytes.
const maxLabel = 200

// addJSON writes each value on a line, after the names that lead to it, and each
// record as a paragraph. A file may hold many values.
func (o *outline) addJSON(source []byte) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(source), lenient()...)
	for !o.stopped {
		err := o.addValue(tokens, "", len(source))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return fmt.Errorf("line %d is not valid JSON: %w", lineAt(source, int(wrong.ByteOffset)), wrong.Err)
		}
		if err != nil {
			return err
		}
		o.breakLine(2)
	}
	return nil
}

func lenient() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
}

// addJSONLines writes each line as a record. A line that is not valid JSON, such as the last
// one of a log that is still being written, is kept as plain text.
func (o *outline) addJSONLines(source []byte) {
	var tokens jsontext.Decoder
	options := lenient()
	for line := range bytes.Lines(source) {
		if o.stopped {
			return
		}
		if !jsontext.Value(line).IsValid(options...) {
			o.addPlain(line)
			continue
		}
		tokens.Reset(bytes.NewBuffer(line), options...)
		_ = o.addValue(&tokens, "", len(source)) // it is valid
		o.breakLine(2)
	}
}

// addValue writes the next value under a label. The decoder's limit on nesting bounds the
// recursion.
func (o *outline) addValue(tokens *jsontext.Decoder, label string, fileSize int) error {
	token, err := tokens.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind != '{' && kind != '[' {
		if !o.roomForLabels(fileSize) {
			label = ""
		}
		o.field(label, token.String())
		return nil
	}
	for tokens.PeekKind() != '}' && tokens.PeekKind() != ']' {
		inner := label
		isRecord := kind == '[' && tokens.PeekKind() == '{'
		if kind == '{' {
			name, err := tokens.ReadToken()
			if err != nil {
				return err
			}
			inner = name.String()
			if label != "" && len(label)+len(inner) < maxLabel {
				inner = label + "." + inner
			}
		}
		if err := o.addValue(tokens, inner, fileSize); err != nil || o.stopped {
			return err
		}
		if isRecord {
			o.breakLine(2)
		}
	}
	_, err = tokens.ReadToken()
	return err
}
