package standin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Request is what a client sent, whichever way it was encoded.
type Request struct {
	Path, Authorization, Accept, MediaType string
	// Fields has numbers and booleans as they are spelled.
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

func (r Request) number(name string, standard int) int {
	if value, ok := r.Fields[name]; ok {
		if n, err := strconv.Atoi(value); err == nil {
			return n
		}
		return -1
	}
	return standard
}

func parse(raw *http.Request) (r Request, err error) {
	r = Request{
		Path: raw.URL.Path, Authorization: raw.Header.Get("Authorization"), Accept: raw.Header.Get("Accept"),
		Fields: map[string]string{}, Gone: raw.Context().Done(),
	}
	switch r.MediaType, _, _ = mime.ParseMediaType(raw.Header.Get("Content-Type")); {
	case r.edits():
		err = r.readForm(raw)
	case r.MediaType == "application/json":
		err = r.readJSON(raw.Body)
	default:
		err = errors.New("the body must be JSON")
	}
	_, _ = io.Copy(io.Discard, raw.Body) // only then is a hang-up noticed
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
		want := map[string]string{"n": "float64", "partial_images": "float64", "output_compression": "float64", "stream": "bool"}[name]
		if got := fmt.Sprintf("%T", value); value != nil && got != want && (want != "" || got != "string") {
			return fmt.Errorf("%s has the wrong type", name)
		} else if value != nil {
			r.Fields[name] = fmt.Sprint(value)
		}
	}
	return nil
}

func (r *Request) readForm(raw *http.Request) error {
	parts, err := raw.MultipartReader()
	for err == nil {
		part, next := parts.NextPart()
		if errors.Is(next, io.EOF) {
			return nil
		} else if next != nil {
			return next
		}
		var data []byte
		if data, err = io.ReadAll(part); part.FileName() == "" {
			r.Fields[part.FormName()] = string(data)
		} else {
			r.Images = append(r.Images, Upload{part.FormName(), part.Header.Get("Content-Type"), data})
		}
	}
	return err
}

// check knows no mask, GIF or SVG, and refuses them as it does unknown fields. Where
// the reference is silent it is strict: only a single image has a stream or previews.
func (r Request) check() error {
	f := r.Fields
	oneOf := func(name, choices string) bool {
		value, given := f[name]
		return !given || slices.Contains(strings.Fields(choices), value)
	}
	within := func(name string, least, most int) bool { n := r.number(name, least); return n >= least && n <= most }
	newer, _ := regexp.MatchString(`^gpt-image-2\.[56]-(sunburst|flare)`, f["model"])
	qualities := "low medium high auto"
	if newer {
		qualities += " xhigh max"
	}
	for name, valid := range map[string]bool{
		"model":              newer || f["model"] == "gpt-image-2" || f["model"] == "gpt-image-2-2026-04-21",
		"prompt":             f["prompt"] != "" && utf8.RuneCountInString(f["prompt"]) <= 32000,
		"n":                  within("n", 1, 10),
		"size":               oneOf("size", "auto") || validSize(f["size"]),
		"quality":            oneOf("quality", qualities),
		"background":         oneOf("background", "transparent opaque auto") && (f["background"] != "transparent" || f["output_format"] != "jpeg"),
		"output_format":      oneOf("output_format", "png jpeg webp"),
		"output_compression": oneOf("output_compression", "") || within("output_compression", 0, 100) && !oneOf("output_format", "png"),
		"moderation":         oneOf("moderation", "low auto"),
		"stream":             oneOf("stream", "true false") && (f["stream"] != "true" || within("n", 1, 1)),
		"partial_images":     within("partial_images", 0, 3) && (f["stream"] == "true" || oneOf("partial_images", "0")),
		"image":              r.edits() == (len(r.Images) > 0) && len(r.Images) <= 16 && !slices.ContainsFunc(r.Images, r.badUpload),
	} {
		if !valid {
			return fmt.Errorf("invalid value for %s", name)
		}
	}
	known := strings.Fields("model prompt n size quality background output_format output_compression moderation stream partial_images user safety_identifier")
	for name := range f {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown parameter %s", name)
		}
	}
	return nil
}

func (r Request) badUpload(u Upload) bool {
	return u.Field != "image[]" && (u.Field != "image" || len(r.Images) > 1) || len(u.Data) >= 50<<20 ||
		u.MediaType != http.DetectContentType(u.Data) || !slices.Contains([]string{"image/png", "image/jpeg", "image/webp"}, u.MediaType)
}

func validSize(size string) bool {
	left, right, _ := strings.Cut(size, "x")
	w, _ := strconv.Atoi(left)
	h, _ := strconv.Atoi(right)
	return w > 0 && w%16 == 0 && h%16 == 0 && w <= 3840 && h <= 3840 && w <= 3*h && h <= 3*w && w*h >= 655360 && w*h <= 8294400
}
