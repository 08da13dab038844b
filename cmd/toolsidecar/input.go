package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// readText reads at most limit bytes of text, in UTF-8 or in UTF-16 with a byte order mark.
func readText(in io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(charset.NewReader(in), int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("it is more than %s", humanize.IBytes(uint64(limit)))
	}
	return text, err
}

// parseJSON returns the one JSON value that a person gave, or says what is wrong with it.
func parseJSON(text []byte) (json.RawMessage, error) {
	var value jsontext.Value
	err := jsonv2.Unmarshal(text, &value)
	return json.RawMessage(value), err
}
