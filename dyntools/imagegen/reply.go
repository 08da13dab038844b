package imagegen

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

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
		Data  imageList   `json:"data"`
		Error errorMember `json:"error"`
	}
	reply.Data.into = h
	if err := jsonv2.UnmarshalDecode(jsontext.NewDecoder(body, lenient()), &reply); err != nil {
		return errors.New(protocol.Sentence("the reply of the Images API broke off or is malformed (%s)", quote(err.Error())))
	}
	if reply.Error.fault != nil {
		return reply.Error.fault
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
