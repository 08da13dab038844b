package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const (
	outputJSON  = "json"
	outputImage = "image"
	// wholeLimit bounds JSON and images, which are of no use once cut.
	wholeLimit = 16 << 20
	// failureEnd is how many of each stream's last bytes a failure shows.
	failureEnd = 4096
)

// output turns what a command writes into its result. It is stdout's writer.
type output struct {
	format         string
	stdout, stderr *dyntools.Capture
	whole          []byte // stdout up to wholeLimit, unless it is text
}

func newOutput(call *dyntools.Call, format string) *output {
	return &output{format: format, stdout: call.NewCapture(), stderr: call.NewCapture()}
}

func (o *output) Write(p []byte) (int, error) {
	if o.format == outputJSON || o.format == outputImage {
		o.whole = append(o.whole, p[:min(len(p), wholeLimit-len(o.whole))]...)
	}
	return o.stdout.Write(p)
}

// result builds the result of a command that exited with 0.
func (o *output) result() dyntools.Result {
	switch {
	case o.format != outputJSON && o.format != outputImage:
		return dyntools.Result{Content: []dyntools.Content{o.stdout.Text()}}
	case o.stdout.Len() > wholeLimit:
		return o.unusable(fmt.Sprintf("its output of %d bytes is over the limit of %d MiB for %s output",
			o.stdout.Len(), wholeLimit>>20, o.format))
	case len(bytes.TrimSpace(o.whole)) == 0:
		return o.unusable("it wrote nothing to stdout, where " + o.format + " output was expected")
	case o.format == outputJSON:
		return o.json()
	default:
		return o.image()
	}
}

func (o *output) json() dyntools.Result {
	value := jsontext.Value(o.whole)
	if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return o.unusable("its output is not one JSON value: " + describeSyntax(err))
	}
	return dyntools.JSON(json.RawMessage(value))
}

// describeSyntax describes a JSON error without quoting the output. The parser's own message
// quotes member names, shortened and escaped, so a guardrail would not recognize a secret
// there.
func describeSyntax(err error) string {
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok || errors.Is(err, io.ErrUnexpectedEOF):
		return "it ends too soon"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("there is a duplicate name at byte %d", fault.ByteOffset)
	}
	return fmt.Sprintf("there is a fault at byte %d", fault.ByteOffset)
}

func (o *output) image() dyntools.Result {
	mediaType := http.DetectContentType(o.whole)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return o.unusable("its output is not a PNG, JPEG, GIF or WebP image; it looks like " + mediaType)
	}
	return dyntools.Media(mediaType, o.whole)
}

// unusable is the failure for output of the wrong format. It says that the command itself
// succeeded, so that the model does not run it again and repeat its effects.
func (o *output) unusable(why string) dyntools.Result {
	return o.failure("The command ran and exited with 0, but " + why + ".")
}

func (o *output) failure(sentence string) dyntools.Result {
	result := dyntools.Failure("%s", sentence)
	if o.format != outputImage || strings.HasPrefix(http.DetectContentType(o.whole), "text/") {
		result.Content = appendEnd(result.Content, "stdout:", o.stdout)
	}
	result.Content = appendEnd(result.Content, "stderr:", o.stderr)
	return result
}

func appendEnd(content []dyntools.Content, label string, stream *dyntools.Capture) []dyntools.Content {
	if stream.Len() == 0 {
		return content
	}
	return append(content, dyntools.Content{Text: label}, stream.End(failureEnd))
}
