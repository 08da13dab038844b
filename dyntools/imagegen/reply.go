package imagegen

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxEncoded bounds one image in a reply. The largest that the API makes, with no
// compression at all, is 44 MB in base64.
const maxEncoded = 64 << 20

// harvest is what a reply has given so far.
type harvest struct {
	images []image
	bad    []string // why each of the others is no image
	broken error    // why the reply did not end well
}

// encodedImage is an entry of a reply's data, or the heart of a stream's event.
type encodedImage struct {
	Base64        string `json:"b64_json"`
	RevisedPrompt string `json:"revised_prompt"`
}

func lenient() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// readReply keeps the images that are whole, even if the rest of the reply is not.
func readReply(reply io.Reader, f form, progress func(string)) (*harvest, error) {
	h, body := &harvest{}, bufio.NewReader(reply)
	switch first := firstByte(body); {
	case first == '<':
		h.broken = errors.New("the reply is a web page, so the base URL may be wrong")
	case f.Stream && first != '{':
		h.broken = h.readStream(body, progress)
	default:
		h.broken = h.readJSON(io.LimitReader(body, int64(f.N)*maxEncoded))
	}
	fault, reported := errors.AsType[*apiError](h.broken)
	switch {
	case len(h.images) > 0:
		return h, nil
	case reported:
		return nil, cmp.Or(fault.explain(), billedf("the Images API failed while it worked (%v)", fault))
	case h.broken != nil:
		return nil, billedf("%v", h.broken)
	case len(h.bad) > 0:
		return nil, billedf("the Images API sent a bad image: %s", h.bad[0])
	}
	return nil, billedf("the reply of the Images API holds no image")
}

// firstByte skips space and shows what follows, or 0. That tells JSON from a stream.
// The content type is no guide: OpenAI's clients ignore it, so a gateway may get it wrong.
func firstByte(body *bufio.Reader) byte {
	for {
		first, err := body.ReadByte()
		if err != nil {
			return 0
		} else if first > ' ' {
			_ = body.UnreadByte()
			return first
		}
	}
}

func (h *harvest) add(encoded encodedImage) {
	data, err := base64.StdEncoding.DecodeString(encoded.Base64)
	var picture image
	switch {
	case encoded.Base64 == "":
		err = errors.New("it has no b64_json")
	case err != nil:
		err = errors.New("it is not valid base64")
	default:
		picture, err = newImage(data)
	}
	if len(h.images)+len(h.bad) == maxCount { // no request asks for more
		return
	}
	if picture.revisedPrompt = encoded.RevisedPrompt; err == nil {
		h.images = append(h.images, picture)
	} else {
		h.bad = append(h.bad, err.Error())
	}
}

// notes explain why there are fewer images than were asked for.
func (h *harvest) notes(count int) (notes []string) {
	if len(h.images) >= count {
		return nil
	}
	notes = append(notes, fmt.Sprintf("Only %d of %d images arrived. All may have been billed; ask the person before you make more.", len(h.images), count))
	for _, cause := range h.bad {
		notes = append(notes, "The API sent a bad image: "+cause+".")
	}
	if h.broken != nil {
		notes = append(notes, "After those, "+h.broken.Error()+".")
	}
	return notes
}

// readJSON holds one image's base64 at a time.
func (h *harvest) readJSON(body io.Reader) error {
	var reply struct {
		Data  imageList `json:"data"`
		Error *apiError `json:"error"`
	}
	reply.Data.into = h
	if err := jsonv2.UnmarshalDecode(jsontext.NewDecoder(body, lenient()), &reply); err != nil {
		return errors.New(protocol.Sentence("the reply of the Images API broke off or is malformed (%s)", quote(err.Error())))
	}
	if reply.Error != nil {
		return reply.Error
	}
	return nil
}

type imageList struct{ into *harvest }

func (l *imageList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return decoder.SkipValue()
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var encoded encodedImage
		if err = jsonv2.UnmarshalDecode(decoder, &encoded); err == nil {
			l.into.add(encoded)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// event is one of a stream. An error's fields may stand at its top level.
type event struct {
	encodedImage
	Type    string    `json:"type"`
	Code    any       `json:"code"`
	Message string    `json:"message"`
	Error   *apiError `json:"error"`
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
		case e.Error != nil:
			return e.Error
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
