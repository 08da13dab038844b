package protocol

import (
	"strings"
	"testing"
)

func TestNoteCutLeadsEachFormOnce(t *testing.T) {
	kept := &KeptOutput{ID: "out_a", Size: 12345}
	line := kept.Line()
	if !strings.Contains(line, "12345") || !strings.Contains(line, "out_a") || strings.Count(line, "\n") != 1 {
		t.Fatalf("the line is %q", line)
	}
	image := ContentItem{Type: InputImage, ImageURL: "data:image/png;base64,AA=="}
	for want, result := range map[string]CallResult{
		line + "a\nb":    {ContentItems: []ContentItem{TextItem("a"), TextItem("b")}},
		line + "\nafter": {ContentItems: []ContentItem{image, TextItem("after")}},
		line + "failed":  {ErrorMessage: "failed"},
		line + `{"a":1}`: {StructuredContent: []byte(`{"a":1}`)},
	} {
		before := result.Text()
		if got := result.NoteCut().Text(); got != before {
			t.Errorf("with nothing kept: got %q, want %q", got, before)
		}
		result.Kept = kept
		if got := result.NoteCut().NoteCut().Text(); got != want || result.Text() != before {
			t.Errorf("got %q, want %q; the original is now %q", got, want, result.Text())
		}
	}
}

func TestBareIgnoresMarginsThatDoNotFit(t *testing.T) {
	for _, margins := range []Margins{{After: 9}, {Before: -1}, {After: 1, Stderr: 2}, {Before: 3, After: 3}} {
		bare, stderr := CallResult{ContentItems: []ContentItem{TextItem("text")}, Margins: margins}.Bare()
		if bare.Text() != "text" || stderr != "" {
			t.Errorf("%+v: got %q and %q", margins, bare.Text(), stderr)
		}
	}
}
