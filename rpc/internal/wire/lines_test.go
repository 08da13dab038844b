package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(t testing.TB, in io.Reader, limit int) (got []string) {
	for r := newLineReader(in, limit); ; {
		line, err := r.next()
		switch {
		case errors.Is(err, io.EOF):
			return got
		case errors.Is(err, errTooLong):
			got = append(got, "long "+string(line))
		case err != nil:
			t.Fatal(err)
		default:
			got = append(got, string(Trim(line)))
		}
	}
}

func TestLimit(t *testing.T) {
	for _, limit := range []int{64, 64<<10 - 1, 64 << 10, 200_000} {
		fits := strings.Repeat("a", limit)
		over := `{"params":{"a":"` + strings.Repeat(`\"}`, limit) + `"},"id":7}`
		got := readAll(t, strings.NewReader(fits+"\r\n\n"+over+"\n"+fits+"\n"+over), limit)
		const outline = `long {"params":null,"id":7}`
		if !slices.Equal(got, []string{fits, "", outline, fits, outline}) {
			t.Errorf("limit %d: got %.40q", limit, got)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\nbbbbbb\n\n\rc", uint8(4))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		got := readAll(t, iotest.OneByteReader(strings.NewReader(text)), int(limit))
		want := slices.Collect(strings.Lines(text))
		if len(got) != len(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for i, line := range want {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			if long := len(line) > int(limit); long && !strings.HasPrefix(got[i], "long ") || !long && got[i] != line {
				t.Fatalf("got %q for %q", got[i], line)
			}
		}
	})
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte(`{"a":[{"b":"]\\"}],"id":"x\"y","c":"` + strings.Repeat("z", 3000) + `"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		outline, depth := outlineOf(line)
		var whole, top map[string]json.RawMessage
		if json.Unmarshal(line, &whole) != nil || len(line) > maxOutline/2 || len(whole["id"]) >= maxOutlineString {
			return
		}
		for name := range whole {
			if len(name) > maxOutlineString/8 {
				return
			}
		}
		if err := json.Unmarshal(outline, &top); err != nil || len(top) != len(whole) {
			t.Fatalf("%q has the outline %q: %v", line, outline, err)
		}
		if id := whole["id"]; len(id) > 0 && (id[0] == '{' || id[0] == '[') {
			if depth < 2 {
				t.Fatalf("%q has the depth %d", line, depth)
			}
		} else if !bytes.Equal(id, top["id"]) {
			t.Fatalf("%q has the outline %q", line, outline)
		}
	})
}
