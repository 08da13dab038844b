package imagegen

import (
	"errors"
	"net/http"
	"strings"
)

// image is a png, jpeg or webp, by its content.
type image struct {
	data          []byte
	mediaType     string
	revisedPrompt string
}

func newImage(data []byte) (image, error) {
	switch mediaType := http.DetectContentType(data); mediaType {
	case "image/png", "image/jpeg", "image/webp":
		return image{data: data, mediaType: mediaType}, nil
	}
	return image{}, errors.New("its content is not png, jpeg or webp")
}

func (i image) extension() string {
	return "." + strings.Replace(strings.TrimPrefix(i.mediaType, "image/"), "jpeg", "jpg", 1)
}
