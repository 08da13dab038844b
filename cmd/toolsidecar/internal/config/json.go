package config

import (
	"bytes"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func parseJSON(file *source) (*node, error) {
	if err := jsonv2.Unmarshal(file.text, new(jsontext.Value)); err != nil {
		fault := &Error{File: file.name}
		if placed, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			fault.Line = file.line(int(placed.ByteOffset))
			err = placed.Err
		}
		fault.Cause = "not valid JSON: " + err.Error()
		return nil, fault
	}
	root := &node{file: file}
	return root, root.fillJSON(jsontext.NewDecoder(bytes.NewReader(file.text)))
}

func (n *node) fillJSON(decoder *jsontext.Decoder) error {
	if err := n.checkDepth(); err != nil {
		return err
	}
	n.kind = decoder.PeekKind()
	if n.kind != '{' && n.kind != '[' {
		value, err := decoder.ReadValue()
		n.set(value.Clone())
		return err
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		err = n.addJSON(decoder)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (n *node) addJSON(decoder *jsontext.Decoder) error {
	var key string
	if n.kind == '{' {
		name, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		key = name.String()
	}
	return n.add(key, int(decoder.InputOffset())).fillJSON(decoder)
}
