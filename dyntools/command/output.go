package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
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
	// stderrDrop is the value of [Config.Stderr] by which only a failure gives stderr.
	stderrDrop = "drop"
)

// output turns what a command writes into its result. It is stdout's writer.
type output struct {
	format     string
	transcript *dyntools.Transcript
	size       int64 // of stdout
	// whole is stdout up to wholeLimit, unless it is text. The transcript gets it only at its end.
	whole []byte
}

func (c *command) newOutput(call *dyntools.Call) *output {
	options := dyntools.TranscriptOptions{DropStderr: c.Stderr == stderrDrop}
	for _, name := range c.PassEnv {
		options.Hidden = append(options.Hidden, os.Getenv(name))
	}
	return &output{format: c.Output, transcript: call.NewTranscript(options)}
}

func (o *output) isText() bool { return o.format != outputJSON && o.format != outputImage }

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	switch {
	case o.isText():
	case o.size <= wholeLimit:
		o.whole = append(o.whole, p...)
		return len(p), nil
	case o.format == outputImage:
		return len(p), nil
	case o.whole != nil: // It is too long for a value, and is kept as a text.
		_, _ = o.transcript.Stdout().Write(o.whole)
		o.whole = nil
	}
	return o.transcript.Stdout().Write(p)
}

// close is called when both streams have ended.
func (o *output) close() {
	if o.format == outputJSON || strings.HasPrefix(http.DetectContentType(o.whole), "text/") {
		o.transcript.AddJSON(o.whole)
	}
	o.transcript.Close()
}

// result builds the result of a command whose exit code means success.
func (o *output) result(code int) dyntools.Result {
	result, unusable := o.read(code)
	if unusable == "" {
		return result
	}
	// It says that the command itself succeeded, so that the model does not repeat its effects.
	return o.failure(fmt.Sprintf("The command ran and exited with %d, but %s.", code, unusable))
}

// read returns the result, or else why stdout does not fit its format.
func (o *output) read(code int) (_ dyntools.Result, unusable string) {
	switch {
	case o.isText() && code == 0:
		return o.transcript.Success("The command succeeded, with nothing on stdout."), ""
	case o.isText():
		const empty = "The command succeeded (exit code %d), with nothing on stdout."
		return o.transcript.Success(fmt.Sprintf(empty, code)), ""
	case o.size > wholeLimit:
		const tooLong = "its output of %d bytes is over the limit of %d MiB for %s output"
		return dyntools.Result{}, fmt.Sprintf(tooLong, o.size, wholeLimit>>20, o.format)
	case len(bytes.TrimSpace(o.whole)) == 0:
		return dyntools.Result{}, "it wrote nothing to stdout, where " + o.format + " output was expected"
	case o.format == outputJSON:
		return o.json()
	default:
		return o.image()
	}
}

func (o *output) json() (_ dyntools.Result, unusable string) {
	value := jsontext.Value(o.whole)
	if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return dyntools.Result{}, "its output is not one JSON value: " + describeSyntax(err)
	}
	return dyntools.JSON(json.RawMessage(value)), ""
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

func (o *output) image() (_ dyntools.Result, unusable string) {
	mediaType := http.DetectContentType(o.whole)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return dyntools.Result{}, "its output is not a PNG, JPEG, GIF or WebP image; it looks like " + mediaType
	}
	return dyntools.Media(mediaType, o.whole), ""
}

func (o *output) failure(sentence string) dyntools.Result { return o.transcript.Failure(sentence) }
