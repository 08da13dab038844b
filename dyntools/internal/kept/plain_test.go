package kept

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestPlainText(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m \x1b[38:2::1:2:3mx\x1b[K":           "red x",
		"\x1b[?25la\x1b(B\x1b7b\x1b[2 q":                          "ab",
		"\x1b]0;title\aa\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\": "alink",
		"\x1b]0;never ended\nnext":                                "\nnext",
		"cut \x1b[3\nnext":                                        "cut \nnext",
		"a\r\nb\r\r\n\rc\r\x1b[2Kd\r":                             "a\nb\nc\nd",
		"F\x00A\x00I\x00L\x00\tx\a\x7f":                           "FAIL\tx",
		"caf\xe9 é \u009b":                                        "caf\uFFFD é ",
	} {
		equal(t, plainText([]byte(raw)), want)
	}
}

func FuzzTerminalWriter(f *testing.F) {
	f.Add([]byte("é\x1b[31m€\r\n\x1b]0;t\a\u202e\xff\u009b.\r5%"), uint8(0))
	f.Fuzz(func(t *testing.T, raw []byte, size uint8) {
		var shown strings.Builder
		w := &TerminalWriter{To: &shown}
		for piece := range slices.Chunk(raw, int(size)+1) {
			_, err := w.Write(piece)
			must(t, err)
		}
		got := shown.String()
		steers := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if strings.ContainsFunc(got, steers) || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
		if utf8.Valid(raw) && !bytes.ContainsRune(raw, utf8.RuneError) && strings.ContainsRune(got, utf8.RuneError) {
			t.Errorf("a character is split in %q", got)
		}
		if countNewlines(new(cleaner).append(nil, raw)) != countNewlines(raw) {
			t.Error("the lines lose their numbers")
		}
	})
}
