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
	f := form{
		Model:        s.Model,
		Prompt:       args.Prompt,
		N:            int(args.Count),
		Size:         args.Size,
		Quality:      args.Quality,
		Background:   args.Background,
		OutputFormat: args.Format,
	}
	if f.N == 1 && s.partials > 0 {
		f.Stream = true
		f.PartialImages = s.partials
	}
	return f
}

// encode returns JSON or, with images, a multipart form.
func (f form) encode(images []image) (body []byte, contentType string, err error) {
	if len(images) == 0 {
		body, err = jsonv2.Marshal(f)
		return body, "application/json", err
	}
	size := len(f.Prompt) + 4<<10
	for _, input := range images {
		size += len(input.data)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size))
	parts := multipart.NewWriter(buffer) // No write to a buffer can fail.
	_ = parts.WriteField("model", f.Model)
	_ = parts.WriteField("prompt", f.Prompt)
	_ = parts.WriteField("n", strconv.Itoa(f.N))
	_ = parts.WriteField("size", f.Size)
	_ = parts.WriteField("quality", f.Quality)
	_ = parts.WriteField("background", f.Background)
	_ = parts.WriteField("output_format", f.OutputFormat)
	if f.Stream {
		_ = parts.WriteField("stream", "true")
		_ = parts.WriteField("partial_images", strconv.Itoa(f.PartialImages))
	}
	field := "image"
	if len(images) > 1 {
		field = "image[]"
	}
	for i, input := range images {
		filename := fmt.Sprintf("image-%d%s", i+1, input.extension())
		part, _ := parts.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(field, filename)},
			"Content-Type":        {input.mediaType},
		})
		_, _ = part.Write(input.data)
	}
	err = parts.Close()
	return buffer.Bytes(), parts.FormDataContentType(), err
}

// request posts a form, and returns at least one image or an error. It does not use an
// [http.Client], which would post again at a redirect.
func (e endpoint) request(
	ctx context.Context, op operation, f form, inputs []image, progress func(string),
) (*reply, error) {
	body, contentType, err := f.encode(inputs)
	if err != nil {
		return nil, err
	}
	address := e.base.JoinPath(op.path).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type": {contentType},
		"Accept":       {"application/json"},
		"User-Agent":   {"toolsidecar"},
	}
	response, err := e.credential.Transport(e.base, roundTripper(sendOnce)).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, refusal(response)
	}
	got, err := readReply(response.Body, f, progress)
	if err == nil && got.fault != nil && ctx.Err() != nil {
		// The call may also have been stopped, but then nobody reads its result.
		got.fault = errors.New("the call's time was up")
	}
	return got, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// sendOnce sends a request in a way that keeps net/http from ever sending it again, as it
// may when a reused connection fails or an HTTP/2 stream is reset. It uses HTTP/1 on a new
// connection, and gives net/http no way to read the body twice.
func sendOnce(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	request.GetBody = nil
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DisableKeepAlives:   true,
		TLSHandshakeTimeout: handshakeTimeout,
		Protocols:           &http.Protocols{},
	}
	transport.Protocols.SetHTTP1(true)
	response, err := transport.RoundTrip(request)
	switch {
	case err == nil:
		return response, nil
	case connected.Load():
		return nil, maybeBilledf("the connection to the Images API was lost (%v)", err)
	}
	return nil, failf("The Images API could not be reached (%v). "+
		"Nothing was sent, so it is safe to try again; if it goes on, the base URL may be wrong.", err)
}
