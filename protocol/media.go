package protocol

import (
	"encoding/base64"
	"strings"
)

// DataURL returns the URL that holds an image or a sound. It allocates once, as data may be large.
func DataURL(mediaType string, data []byte) string {
	var text strings.Builder
	text.Grow(len("data:;base64,") + len(mediaType) + base64.StdEncoding.EncodedLen(len(data)))
	text.WriteString("data:" + mediaType + ";base64,")
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	_, _ = encoder.Write(data) // A Builder does not fail.
	_ = encoder.Close()
	return text.String()
}

// URL returns the URL of an image or a sound, and "" for a text.
func (i ContentItem) URL() string { return i.ImageURL + i.AudioURL }

// WithURL returns the image or the sound with another URL.
func (i ContentItem) WithURL(url string) ContentItem {
	if i.Type == InputAudio {
		return ContentItem{Type: i.Type, AudioURL: url}
	}
	return ContentItem{Type: i.Type, ImageURL: url}
}

// Media returns the parts of the item's data URL. The data is in base64.
func (i ContentItem) Media() (mediaType, data string) {
	mediaType, data, _ = strings.Cut(strings.TrimPrefix(i.URL(), "data:"), ";base64,")
	return mediaType, data
}
