package imagegen

import (
	"fmt"
	"slices"
	"strings"
)

func presets() []string { return []string{"auto", "1024x1024", "1536x1024", "1024x1536"} }

// sizeSupport is which sizes a model takes besides the presets.
type sizeSupport int

const (
	presetSizes sizeSupport = iota
	boundedSizes
	unknownSizes // Any size is sent, and the server decides.
)

func (s *toolset) sizeSupport() sizeSupport {
	switch {
	case strings.HasPrefix(s.Model, "gpt-image-1"), s.Model == "chatgpt-image-latest":
		return presetSizes
	case strings.HasPrefix(s.Model, "gpt-image-2"):
		return boundedSizes
	}
	return unknownSizes
}

// describeSizes lists the sizes that the model takes.
func (s *toolset) describeSizes() string {
	text := strings.Join(presets(), ", ")
	switch s.sizeSupport() {
	case boundedSizes:
		text += fmt.Sprintf(", or WIDTHxHEIGHT with edges that are multiples of %d and at most %d, "+
			"a ratio within %d:1, and %d to %d pixels", edgeStep, maxEdge, maxRatio, minPixels, maxPixels)
	case unknownSizes:
		text += ", or another WIDTHxHEIGHT if the model has it"
	}
	return text
}

func (s *toolset) takesSize(size string) bool {
	if slices.Contains(presets(), size) {
		return true
	}
	var width, height int
	_, _ = fmt.Sscanf(size, "%dx%d", &width, &height) // Formatting it again, below, shows any fault.
	if width < 1 || height < 1 || size != fmt.Sprintf("%dx%d", width, height) {
		return false
	}
	if s.sizeSupport() == boundedSizes {
		return withinBounds(width, height)
	}
	return s.sizeSupport() == unknownSizes
}

func withinBounds(width, height int) bool {
	long := max(width, height)
	pixels := width * height
	return width%edgeStep == 0 && height%edgeStep == 0 &&
		long <= maxEdge && long <= maxRatio*min(width, height) &&
		pixels >= minPixels && pixels <= maxPixels
}
