package mask

import (
	"slices"
	"strings"
	"testing"
)

func streamed(text string, size int, sets ...*Set) string {
	stream := NewStream(sets...)
	var out []byte
	for piece := range slices.Chunk([]byte(text), size) {
		out = append(out, stream.Next(piece)...)
	}
	return string(append(out, stream.End()...))
}

func TestStreamMasksAsTextDoesWhereverItIsSplit(t *testing.T) {
	set := setOf("hunter2", "ter2-and-more", "two\nlines", "p@ss/word")
	const text = "a hunter2-and-more, hunt hunter2hunter2 two\nlines p%40ss%2Fword aHVudGVyMg== hunte"
	for size := 1; size <= len(text); size++ {
		if got, want := streamed(text, size, set), set.Text(text); got != want {
			t.Errorf("in pieces of %d: got %q, want %q", size, got, want)
		}
	}
}

func TestStreamHoldsBackOnlyWhatMayStartASecret(t *testing.T) {
	stream := NewStream(setOf("hunter2"), nil)
	for _, step := range [][2]string{
		{"Working... ", "Working... "},
		{"key: hun", "key: "},
		{"gry", "hungry"},
		{" hunter", " "},
		{"2", "[masked]"},
	} {
		if got := string(stream.Next([]byte(step[0]))); got != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], got, step[1])
		}
	}
}

func TestStreamJoinsSecretsOfTwoSetsThatOverlap(t *testing.T) {
	if got := streamed("<abcdefgh>", 3, setOf("cdef"), setOf("abcdefgh")); got != "<[masked]>" {
		t.Errorf("got %q", got)
	}
}

func TestStreamHoldsLittleOfAnEndlessChainOfSecrets(t *testing.T) {
	stream := NewStream(setOf("abab", "baba"))
	for range 1000 {
		stream.Next([]byte("ababab"))
	}
	if len(stream.held) > 4 {
		t.Errorf("it holds %d bytes", len(stream.held))
	}
}

func FuzzStreamLetsNoSecretThrough(f *testing.F) {
	f.Add("xxyzyzyzyzww", "yzyz", uint8(2))
	f.Fuzz(func(t *testing.T, text, secret string, size uint8) {
		if len(strings.TrimSpace(secret)) < minSecret || strings.ContainsAny(secret, Placeholder) {
			return
		}
		if got := streamed(text+secret+text, int(size)+1, setOf(secret)); strings.Contains(got, secret) {
			t.Errorf("got %q", got)
		}
	})
}
