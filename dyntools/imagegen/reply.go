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

// reply is what has been read of the API's reply.
type reply struct {
	images  []image
	invalid []string // for each entry that is not an image, the reason
	fault   error    // why the reply did not end well, if it did not
}

// encodedImage is an image as it stands in a reply's data, or in an event of a stream.
type encodedImage struct {
	Base64        string `json:"b64_json"`
	RevisedPrompt string `json:"revised_prompt"`
}

func (e encodedImage) decode() (image, error) {
	if e.Base64 == "" {
		return image{}, errors.New("it has no b64_json")
	}
	data, err := base64.StdEncoding.DecodeString(e.Base64)
	if err != nil {
		return image{}, errors.New("it is not valid base64")
	}
	picture, err := newImage(data)
	picture.revisedPrompt = e.RevisedPrompt
	return picture, err
}

func lenient() jsonv2.Options {
	return jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// readReply reads a reply in JSON or as a stream of events. It keeps the images that are
// whole even if the rest is not, and fails only if there is none.
func readReply(source io.Reader, f form, progress func(string)) (*reply, error) {
	r := &reply{}
	body := bufio.NewReader(source)
	first := firstByte(body)
	switch {
	case first == '<':
		r.fault = errors.New("the reply is a web page, so the base URL may be wrong")
	case f.Stream && first != '{':
		r.fault = r.readStream(body, progress)
	default:
		r.fault = r.readJSON(io.LimitReader(body, int64(f.N)*maxEncoded))
	}
	reported, isReported := errors.AsType[*apiError](r.fault)
	switch {
	case len(r.images) > 0:
		return r, nil
	case isReported:
		return nil, cmp.Or(reported.explain(), maybeBilledf("the Images API failed while it worked (%v)", reported))
	case r.fault != nil:
		return nil, maybeBilledf("%v", r.fault)
	case len(r.invalid) > 0:
		return nil, maybeBilledf("the Images API sent a bad image: %s", r.invalid[0])
	}
	return nil, maybeBilledf("the reply of the Images API holds no image")
}

// firstByte skips space, and returns the next byte without consuming it, or 0 at the end.
// That byte tells JSON from a stream. The content type cannot be trusted for this: OpenAI's
// clients ignore it, so a gateway may get it wrong unnoticed.
func firstByte(body *bufio.Reader) byte {
	for {
		first, err := body.ReadByte()
		if err != nil {
			return 0
		}
		if first > ' ' {
			_ = body.UnreadByte()
			return first
		}
	}
}

func (r *reply) add(encoded encodedImage) {
	if len(r.images)+len(r.invalid) == maxCount { // No request asks for more.
		return
	}
	picture, err := encoded.decode()
	if err != nil {
		r.invalid = append(r.invalid, err.Error())
		return
	}
	r.images = append(r.images, picture)
}

// notes explain why there are fewer images than were asked for.
func (r *reply) notes(count int) (notes []string) {
	if len(r.images) >= count {
		return nil
	}
	notes = append(notes, fmt.Sprintf("Only %d of %d images arrived. "+
		"All may have been billed; ask the person before you make more.", len(r.images), count))
	for _, cause := range r.invalid {
		notes = append(notes, "The API sent a bad image: "+cause+".")
	}
	if r.fault != nil {
		notes = append(notes, "After those, "+r.fault.Error()+".")
	}
	return notes
}

// readJSON reads a reply that is not streamed.
func (r *reply) readJSON(body io.Reader) error {
	var parsed struct {
		Data  imageList   `json:"data"`
		Error errorMember `json:"error"`
	}
	parsed.Data.into = r
	if err := jsonv2.UnmarshalDecode(jsontext.NewDecoder(body, lenient()), &parsed); err != nil {
		const malformed = "the reply of the Images API broke off or is malformed (%s)"
		return errors.New(protocol.Sentence(malformed, quote(err.Error())))
	}
	if parsed.Error.fault != nil {
		return parsed.Error.fault
	}
	return nil
}

// imageList decodes each image as it arrives, so that only one is held in base64 at a time.
type imageList struct{ into *reply }

func (l *imageList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return decoder.SkipValue()
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		var encoded encodedImage
		if err := jsonv2.UnmarshalDecode(decoder, &encoded); err != nil {
			return err
		}
		l.into.add(encoded)
	}
	_, err := decoder.ReadToken()
	return err
}
