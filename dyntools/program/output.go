package program

import (
	"context"
	"encoding/base64"
	"errors"
	"mime"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const maxImages = 100

// output is what a program has printed.
type output struct {
	text       *dyntools.Capture
	printed    bool // it has printed a text, if only an empty one
	images     []dyntools.Content
	imageBytes int
}

func (o *output) addText(piece int, text []byte) {
	if piece == 0 && o.printed {
		_, _ = o.text.Write([]byte{'\n'})
	}
	_, _ = o.text.Write(text)
	o.printed = true
}

func tooManyImages() error {
	return stoppedf("its images are over the limit of %d, or of %s together", maxImages, size(maxMessage))
}

func (o *output) addImage(url string) error {
	o.imageBytes += len(url)
	if o.imageBytes > maxMessage || len(o.images) == maxImages {
		return tooManyImages()
	}
	head, encoded, _ := strings.Cut(url, ",")
	head = strings.TrimPrefix(strings.ToLower(head), "data:")
	mediaType, _, _ := mime.ParseMediaType(strings.TrimSuffix(head, ";base64"))
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || len(data) == 0 || !strings.HasPrefix(mediaType, "image/") {
		return stoppedf("image() got a data URL that holds no image in base64")
	}
	o.images = append(o.images, dyntools.Content{MediaType: mediaType, Data: data})
	return nil
}

// result builds the call's result from the output. cause is why the program failed, or nil.
func (o *output) result(cause error) (result dyntools.Result) {
	stopped := errors.Is(cause, context.Canceled) // the runtime then says why
	switch {
	case stopped && !o.printed:
		return result
	case stopped:
		result = dyntools.Failure("Its output so far:")
	case cause != nil && o.printed:
		result = dyntools.Failure("%v\nIts output so far:", cause)
	case cause != nil:
		result = dyntools.Failure("%v", cause)
	case !o.printed && len(o.images) == 0:
		return dyntools.Text("The program ended with no output.")
	}
	if o.printed {
		result.Content = append(result.Content, o.text.Text())
	}
	result.Content = append(result.Content, o.images...)
	return result
}
