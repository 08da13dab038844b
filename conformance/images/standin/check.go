package standin

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const knownFields = `model prompt n size quality background output_format output_compression
	moderation stream partial_images user safety_identifier`

// check applies the API's rules to a request. The stand-in does not support masks, GIF
// or SVG, and refuses them. Where the API's reference is silent, it is strict: only a
// request for a single image may be streamed or have previews.
func (r Request) check() error {
	f := r.Fields
	newer, _ := regexp.MatchString(`^gpt-image-2\.[56]-(sunburst|flare)`, f["model"])
	qualities := "low medium high auto"
	if newer {
		qualities += " xhigh max"
	}
	streamed := f["stream"] == "true"
	transparentJPEG := f["background"] == "transparent" && f["output_format"] == "jpeg"
	compressible := r.has("output_format") && f["output_format"] != "png"
	for name, valid := range map[string]bool{
		"model":              newer || f["model"] == "gpt-image-2" || f["model"] == "gpt-image-2-2026-04-21",
		"prompt":             f["prompt"] != "" && utf8.RuneCountInString(f["prompt"]) <= 32000,
		"n":                  r.within("n", 1, 10),
		"size":               r.oneOf("size", "auto") || validSize(f["size"]),
		"quality":            r.oneOf("quality", qualities),
		"background":         r.oneOf("background", "transparent opaque auto") && !transparentJPEG,
		"output_format":      r.oneOf("output_format", "png jpeg webp"),
		"output_compression": !r.has("output_compression") || r.within("output_compression", 0, 100) && compressible,
		"moderation":         r.oneOf("moderation", "low auto"),
		"stream":             r.oneOf("stream", "true false") && (!streamed || r.within("n", 1, 1)),
		"partial_images":     r.within("partial_images", 0, 3) && (streamed || r.oneOf("partial_images", "0")),
		"image":              r.validImages(),
	} {
		if !valid {
			return fmt.Errorf("invalid value for %s", name)
		}
	}
	for name := range f {
		if !slices.Contains(strings.Fields(knownFields), name) {
			return fmt.Errorf("unknown parameter %s", name)
		}
	}
	return nil
}

func (r Request) has(name string) bool {
	_, given := r.Fields[name]
	return given
}

// oneOf reports whether a field is missing, or is one of the words in choices.
func (r Request) oneOf(name, choices string) bool {
	return !r.has(name) || slices.Contains(strings.Fields(choices), r.Fields[name])
}

// within reports whether a field is missing, or is an integer from least to most.
func (r Request) within(name string, least, most int) bool {
	n := r.number(name, least)
	return n >= least && n <= most
}

// validImages reports whether an edit has 1 to 16 good images, or another request has none.
func (r Request) validImages() bool {
	return r.edits() == (len(r.Images) > 0) && len(r.Images) <= 16 && !slices.ContainsFunc(r.Images, r.badUpload)
}

func (r Request) badUpload(u Upload) bool {
	rightField := u.Field == "image[]" || u.Field == "image" && len(r.Images) == 1
	supported := slices.Contains([]string{"image/png", "image/jpeg", "image/webp"}, u.MediaType)
	return !rightField || !supported || len(u.Data) >= 50<<20 || u.MediaType != http.DetectContentType(u.Data)
}

func validSize(size string) bool {
	left, right, _ := strings.Cut(size, "x")
	w, _ := strconv.Atoi(left)
	h, _ := strconv.Atoi(right)
	validEdges := w > 0 && w%16 == 0 && h%16 == 0 && w <= 3840 && h <= 3840
	validRatio := w <= 3*h && h <= 3*w
	validArea := w*h >= 655360 && w*h <= 8294400
	return validEdges && validRatio && validArea
}
