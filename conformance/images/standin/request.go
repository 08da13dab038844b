package standin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
)

// Request is what a client sent, whichever way it was encoded.
type Request struct {
	Path, Authorization, Accept, MediaType string
	// Fields holds every value as text, numbers and booleans too.
	Fields map[string]string
	Images []Upload
	// Gone is closed when the client hangs up.
	Gone <-chan struct{}
}

// Upload is a file of a multipart form.
type Upload struct {
	Field, MediaType string
	Data             []byte
}

func (r Request) edits() bool { return r.Path == "/v1/images/edits" }

// number returns a field as an integer: fallback if it is missing, and -1 if it is not one.
func (r Request) number(name string, fallback int) int {
	if value, ok := r.Fields[name]; ok {
		if n, err := strconv.Atoi(value); err == nil {
			return n
		}
		return -1
	}
	return fallback
}

func parse(raw *http.Request) (r Request, err error) {
	r = Request{
		Path:          raw.URL.Path,
		Authorization: raw.Header.Get("Authorization"),
		Accept:        raw.Header.Get("Accept"),
		Fields:        map[string]string{},
		Gone:          raw.Context().Done(),
	}
	r.MediaType, _, _ = mime.ParseMediaType(raw.Header.Get("Content-Type"))
	switch {
	case r.edits():
		err = r.readForm(raw)
	case r.MediaType == "application/json":
		err = r.readJSON(raw.Body)
	default:
		err = errors.New("the body must be JSON")
	}
	_, _ = io.Copy(io.Discard, raw.Body) // net/http notices a hang-up only once the body has been read.
	if err != nil {
		return r, err
	}
	return r, r.check()
}

func (r *Request) readJSON(body io.Reader) error {
	var fields map[string]any
	if err := json.NewDecoder(body).Decode(&fields); err != nil {
		return err
	}
	for name, value := range fields {
		if value == nil {
			continue
		}
		if !hasRightType(name, value) {
			return fmt.Errorf("%s has the wrong type", name)
		}
		r.Fields[name] = fmt.Sprint(value)
	}
	return nil
}

func hasRightType(name string, value any) (ok bool) {
	switch name {
	case "n", "partial_images", "output_compression":
		_, ok = value.(float64)
	case "stream":
		_, ok = value.(bool)
	default:
		_, ok = value.(string)
	}
	return ok
}

func (r *Request) readForm(raw *http.Request) error {
	parts, err := raw.MultipartReader()
	if err != nil {
		return err
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		if part.FileName() == "" {
			r.Fields[part.FormName()] = string(data)
		} else {
			r.Images = append(r.Images, Upload{part.FormName(), part.Header.Get("Content-Type"), data})
		}
	}
}
