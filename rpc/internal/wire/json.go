package wire

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Decode returns a value that shares no memory with raw. If raw is empty, as an absent
// member is, the value is zero.
func Decode[T any](raw []byte) (value T, err error) {
	if len(raw) > 0 {
		err = jsonv2.Unmarshal(raw, &value, protocol.Lenient())
	}
	return value, err
}

// Encode is for values whose raw parts were read as JSON, and keeps the spelling
// of their strings. It returns nil for one that nests too deeply for any peer.
func Encode(value any) jsontext.Value {
	return EncodeWith(value, nil, jsontext.PreserveRawStrings(true))
}

// EncodeWith is [Encode] with other options, for a value that holds the given content.
// It makes room for images and sounds at once, since a buffer that grows to hold them
// leaves several times their size behind as garbage.
func EncodeWith(value any, content []protocol.ContentItem, options ...jsonv2.Options) jsontext.Value {
	media := 0
	for _, item := range content {
		media += len(item.URL())
	}
	raw := make(appender, 0, media+media/16)
	if jsonv2.MarshalWrite(&raw, value, append(options, protocol.Lenient(), jsonv2.Deterministic(true))...) != nil {
		return nil
	}
	return jsontext.Value(raw)
}

// appender is used in place of a bytes.Buffer, which the encoder grows ahead of need.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
