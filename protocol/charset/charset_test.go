package charset_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

func TestEveryFormGivesTheSameText(t *testing.T) {
	for name, test := range map[string]struct{ data, want string }{
		"empty":           {"", ""},
		"one byte":        {"a", "a"},
		"UTF-8":           {"café", "café"},
		"UTF-8 with mark": {"\xEF\xBB\xBFcafé", "café"},
		"UTF-16LE":        {"\xFF\xFEa\x00\xE9\x00", "aé"},
		"UTF-16BE":        {"\xFE\xFF\x00a\x00\xE9", "aé"},
		"only a mark":     {"\xFF\xFE", ""},
		"a later mark":    {"a\xEF\xBB\xBF", "a\xEF\xBB\xBF"},
		"not UTF-8":       {"caf\xE9", "caf\xE9"},
		"an image":        {"\xFF\xD8\xFF\xE0", "\xFF\xD8\xFF\xE0"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := charset.Decode([]byte(test.data)); string(got) != test.want {
				t.Errorf("Decode gave %q", got)
			}
			if got := charset.HasMark([]byte(test.data)); got != (test.data != test.want) {
				t.Errorf("HasMark gave %v", got)
			}
			got, err := io.ReadAll(charset.NewReader(iotest.OneByteReader(strings.NewReader(test.data))))
			if err != nil || string(got) != test.want {
				t.Errorf("the reader gave %q, %v", got, err)
			}
			var written bytes.Buffer
			w := charset.NewWriter(&written)
			if _, err := io.Copy(w, iotest.OneByteReader(strings.NewReader(test.data))); err != nil {
				t.Fatal(err)
			}
			if err := w.Close(); err != nil || written.String() != test.want {
				t.Errorf("the writer gave %q, %v", &written, err)
			}
		})
	}
}

func TestDecodeDoesNotCopyUnmarkedData(t *testing.T) {
	data := []byte("plain text")
	if &charset.Decode(data)[0] != &data[0] {
		t.Error("it was copied")
	}
}

func TestMarkOverridesTheEncoding(t *testing.T) {
	for _, data := range []string{"\xE9", "\xEF\xBB\xBFé", "\xFF\xFE\xE9\x00"} {
		if got := charset.DecodeAs([]byte(data), charmap.Windows1252); string(got) != "é" {
			t.Errorf("%q gave %q", data, got)
		}
	}
}

func TestWriterPassesOnAShortStartAtOnce(t *testing.T) {
	var written bytes.Buffer
	if _, err := io.WriteString(charset.NewWriter(&written), "1\n"); err != nil || written.String() != "1\n" {
		t.Errorf("got %q, %v", &written, err)
	}
}
