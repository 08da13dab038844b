package imagegen

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
)

// event is one of a stream. An error's fields may stand at its top level.
type event struct {
	encodedImage
	Type    string      `json:"type"`
	Code    any         `json:"code"`
	Message string      `json:"message"`
	Error   errorMember `json:"error"`
}

// readStream reads up to the final event. It passes over events that it cannot
// read, since the final one may still come.
func (h *harvest) readStream(body io.Reader, progress func(string)) error {
	partials := 0
	events := newEventReader(body)
	for events.next() {
		var e event
		if jsonv2.Unmarshal(events.data, &e, lenient()) != nil {
			continue
		}
		switch kind := cmp.Or(e.Type, events.name); {
		case e.Error.fault != nil:
			return e.Error.fault
		case kind == "error" || events.name == "error":
			return &apiError{Code: e.Code, Message: e.Message, Type: e.Type}
		case strings.HasSuffix(kind, ".completed"):
			h.add(e.encodedImage)
			return nil
		case strings.HasSuffix(kind, ".partial_image"):
			partials++
			progress(fmt.Sprintf("Partial image %d has arrived.", partials))
		}
	}
	if err := events.lines.Err(); err != nil {
		return fmt.Errorf("the stream of the Images API broke off before its final event (%w)", err)
	}
	return errors.New("the stream of the Images API ended with no final event")
}

// eventReader reads server-sent events.
type eventReader struct {
	lines *bufio.Scanner
	name  string
	data  []byte
}

func newEventReader(body io.Reader) *eventReader {
	// The previews and the final image, each at its largest.
	r := &eventReader{lines: bufio.NewScanner(io.LimitReader(body, (maxPartials+1)*maxEncoded))}
	r.lines.Buffer(make([]byte, 1<<20), maxEncoded)
	searched := 0 // so that a long line is not searched again after each read
	r.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return r
}

// next also gives a last event that lacks its blank line: it may be the image.
func (r *eventReader) next() bool {
	r.name, r.data = "", r.data[:0]
	for r.lines.Scan() {
		field, value, _ := bytes.Cut(r.lines.Bytes(), []byte(":"))
		switch {
		case len(r.lines.Bytes()) == 0:
			return true
		case string(field) == "event":
			r.name = string(bytes.TrimSpace(value))
		case string(field) == "data":
			r.data = append(append(r.data, '\n'), value...)
		}
	}
	return len(r.data) > 0
}
