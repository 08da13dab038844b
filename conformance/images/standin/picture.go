package standin

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
)

// The number and size of the pictures of [LargeBatch].
const (
	BatchCount     = 10
	BatchImageSize = 4_000_000
)

// LargeBatch returns distinct PNG files, padded with noise.
func LargeBatch() [][]byte {
	pictures := make([][]byte, BatchCount)
	for i := range pictures {
		pictures[i] = make([]byte, BatchImageSize)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(pictures[i])
		copy(pictures[i], Picture("png", i))
	}
	return pictures
}

// Picture returns a real image. Those of png and jpeg differ by number, and are
// too noisy to compress below some tens of kB.
func Picture(format string, number int) []byte {
	canvas := image.NewGray(image.Rect(0, 0, 192, 192))
	noise := uint32(number)
	for i := range canvas.Pix {
		noise = noise*1664525 + 1013904223
		canvas.SetGray(i%192, i/192, color.Gray{Y: uint8(noise >> 24)})
	}
	var out bytes.Buffer
	switch format {
	case "webp": // one lossless pixel
		out.WriteString("RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00")
		out.WriteString("\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00")
	case "jpeg":
		_ = jpeg.Encode(&out, canvas, nil)
	default:
		_ = png.Encode(&out, canvas)
	}
	return out.Bytes()
}
