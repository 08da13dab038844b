package standin

import "math/rand/v2"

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
