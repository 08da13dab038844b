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

// event is the data of one event in a stream. An error's fields may stand at its top level.
type event struct {
	encodedImage
	Type    string      `json:"type"`
	Code    any         `json:"code"`
	Message string      `json:"message"`
	Error   errorMember `json:"error"`
}

// readStream reads up to the final event. It skips events that it cannot
// read, since the final one may still come.
func (r *reply) readStream(body io.Reader, progress func(string)) error {
	partials := 0
	events := newEventReader(body)
	for events.next() {
		var e event
		if jsonv2.Unmarshal(events.data, &e, lenient()) != nil {
			continue
		}
		kind := cmp.Or(e.Type, events.name)
		switch {
		case e.Error.fault != nil:
			return e.Error.fault
		case kind == "error" || events.name == "error":
			return &apiError{Code: e.Code, Message: e.Message, Type: e.Type}
		case strings.HasSuffix(kind, ".completed"):
			r.add(e.encodedImage)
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
//
// tmaxmax/go-sse does not suit events that hold an image. It searches an event from its
// start after every read, which takes 0.6 s for 5 MiB and 6 s for 16 MiB. It also drops a
// last event that lacks its blank line, and that may be the image that was paid for.
type eventReader struct {
	lines *bufio.Scanner
	name  string
	data  []byte
}

func newEventReader(body io.Reader) *eventReader {
	// The limit allows for the partial images and the final one, each at its largest.
	r := &eventReader{lines: bufio.NewScanner(io.LimitReader(body, (maxPartials+1)*maxEncoded))}
	r.lines.Buffer(make([]byte, 1<<20), maxEncoded)
	searched := 0 // This keeps a long line from being searched again after each read.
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

// next reads an event into name and data, and reports whether there was one. A last event
// counts even if it lacks its blank line.
func (r *eventReader) next() bool {
	r.name = ""
	r.data = r.data[:0]
	for r.lines.Scan() {
		field, value, _ := bytes.Cut(r.lines.Bytes(), []byte(":"))
		switch {
		case len(r.lines.Bytes()) == 0:
			return true
		case string(field) == "event":
			r.name = string(bytes.TrimSpace(value))
		case string(field) == "data":
			r.data = append(r.data, '\n')
			r.data = append(r.data, value...)
		}
	}
	return len(r.data) > 0
}
