package imagegen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

const handshakeTimeout = 30 * time.Second

// form holds the fields of a request.
type form struct {
	Model         string `json:"model"`
	Prompt        string `json:"prompt"`
	N             int    `json:"n"`
	Size          string `json:"size"`
	Quality       string `json:"quality"`
	Background    string `json:"background"`
	OutputFormat  string `json:"output_format"`
	Stream        bool   `json:"stream,omitzero"`
	PartialImages int    `json:"partial_images,omitzero"`
}

func (s *toolset) form(args arguments) form {
	f := form{Model: s.Model, Prompt: args.Prompt, N: int(args.Count), Size: args.Size, Quality: args.Quality, Background: args.Background, OutputFormat: args.Format}
	if f.N == 1 && s.partials > 0 {
		f.Stream, f.PartialImages = true, s.partials
	}
	return f
}

// encode returns JSON or, with images, a multipart form.
func (f form) encode(images []image) (body []byte, contentType string, err error) {
	if len(images) == 0 {
		body, err = jsonv2.Marshal(f)
		return body, "application/json", err
	}
	fields := [][2]string{
		{"model", f.Model}, {"prompt", f.Prompt}, {"n", strconv.Itoa(f.N)}, {"size", f.Size},
		{"quality", f.Quality}, {"background", f.Background}, {"output_format", f.OutputFormat},
	}
	if f.Stream {
		fields = append(fields, [2]string{"stream", "true"}, [2]string{"partial_images", strconv.Itoa(f.PartialImages)})
	}
	name, size := "image", len(f.Prompt)+4<<10
	if len(images) > 1 {
		name = "image[]"
	}
	for _, input := range images {
		size += len(input.data)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size)) // which takes every write
	parts := multipart.NewWriter(buffer)
	for _, field := range fields {
		_ = parts.WriteField(field[0], field[1])
	}
	for i, input := range images {
		part, _ := parts.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(name, fmt.Sprintf("image-%d%s", i+1, input.extension()))},
			"Content-Type":        {input.mediaType},
		})
		_, _ = part.Write(input.data)
	}
	err = parts.Close()
	return buffer.Bytes(), parts.FormDataContentType(), err
}

// request returns at least one image, or an error. It uses no [http.Client], which
// would post again at a redirect.
func (e endpoint) request(ctx context.Context, op operation, f form, inputs []image, progress func(string)) (*harvest, error) {
	body, contentType, err := f.encode(inputs)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.base.JoinPath(op.path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {contentType}, "Accept": {"application/json"}, "User-Agent": {"toolsidecar"}}
	response, err := e.credential.Transport(e.base, roundTripper(sendOnce)).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, refusal(response)
	}
	got, err := readReply(response.Body, f, progress)
	if err == nil && got.broken != nil && ctx.Err() != nil { // a stopped call has no reader
		got.broken = errors.New("the call's time was up")
	}
	return got, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// sendOnce keeps net/http from sending a request again, as it may when a reused
// connection fails or an HTTP/2 stream is reset: it is HTTP/1 on a new connection,
// and the body cannot be had twice.
func sendOnce(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	request.GetBody = nil
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: handshakeTimeout, Protocols: &http.Protocols{}}
	transport.Protocols.SetHTTP1(true)
	response, err := transport.RoundTrip(request)
	switch {
	case err == nil:
		return response, nil
	case connected.Load():
		return nil, billedf("the connection to the Images API was lost (%v)", err)
	}
	return nil, failf("The Images API could not be reached (%v). Nothing was sent, so it is safe to try again; if it goes on, the base URL may be wrong.", err)
}
