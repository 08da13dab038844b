package lines

import jsonv2 "github.com/go-json-experiment/json"

// Encode returns a value's JSON with no line end. media is how
// many of its bytes are images and sounds. Their room is made at once, since a
// buffer that grows to hold them leaves several times their size behind.
func Encode(value any, media int, options ...jsonv2.Options) ([]byte, error) {
	if media == 0 {
		return jsonv2.Marshal(value, options...)
	}
	line := make(appender, 0, media+media/16)
	err := jsonv2.MarshalWrite(&line, value, options...)
	return line, err
}

// appender is not a bytes.Buffer, which the encoder grows ahead of need.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
