package imagegen

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// These tests make no request. Those that do are in conformance/images.

func TestKeyAndAddressComeFromOnePlace(t *testing.T) {
	s, err := newToolset(Config{APIKey: "configured", BaseURL: "http://localhost/configured"})
	if err != nil {
		t.Fatal(err)
	}
	for want, own := range map[string]map[string]string{
		"configured http://localhost/configured": nil,
		"own " + DefaultBaseURL:                  {KeyName: "own"},
		"own http://localhost/own":               {KeyName: "own", BaseURLName: "http://localhost/own"},
		" http://localhost/own":                  {BaseURLName: "http://localhost/own"},
	} {
		to, err := s.endpoint(own)
		if got := to.credential.(plainKey).key + " " + to.base.String(); (err != nil) != (own != nil && own[KeyName] == "") || got != want {
			t.Errorf("%v: got %q (%v), want %q", own, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	const malformed = "1024 1024X1024 +1536x864 01536x864 1536x864x 0x0 -16x-16 99999999999999999999x16"
	for model, sizes := range map[string][2]string{
		"gpt-image-2":         {"auto 1024x1536 1536x864 3840x2160 1024x640 1536x512", "1000x1000 3856x2048 1552x512 512x512 3840x2176"},
		"gpt-image-2.6-flare": {"1536x864", "1537x864"},
		"gpt-image-1.5":       {"auto 1536x1024", "1536x864"},
		"local-model":         {"auto 500x500", ""},
	} {
		s := &toolset{Config: Config{Model: model}}
		for i, list := range []string{sizes[0], sizes[1] + " " + malformed} {
			for size := range strings.FieldsSeq(list) {
				if s.takesSize(size) != (i == 0) {
					t.Errorf("%s takes %s: %t", model, size, i != 0)
				}
			}
		}
	}
}

const tinyPNG = "\x89PNG\r\n\x1a\n??>"

func read(body io.Reader) (*reply, error) {
	return readReply(body, form{N: 1, Stream: true}, func(string) {})
}

func spellings() []string {
	image := base64.StdEncoding.EncodeToString([]byte(tinyPNG))
	final := `{"type":"image_edit.completed","b64_json":"` + image + `"}`
	return []string{
		"data: " + final + "\n\n",
		"data:" + final,
		`data: {"error":false,` + final[1:],
		": ping\r\n\r\ndata: broken\r\n\r\nid: 1\r\ndata: " + final + "\r\n\r\ndata: [DONE]\r\n\r\n",
		"event: image_generation.completed\ndata: {\ndata: \"b64_json\": \"" + image + "\", \"revised_prompt\": null}\n\n",
		`{"created":1,"data":[{"b64_json":"` + image[:4] + `\n` + image[4:] + `","revised_prompt":null}],"error":null}`,
		"\n \n" + `{"data":[{"b64_json":"` + image + `"}]}`,
		`{"data":[{"b64_json":"` + image + `"},{"b64_json":"iVBO`,
	}
}

func TestEverySpellingOfAReplyGivesItsImage(t *testing.T) {
	for _, reply := range spellings() {
		for _, body := range []io.Reader{strings.NewReader(reply), iotest.OneByteReader(strings.NewReader(reply))} {
			if got, err := read(body); err != nil || len(got.images) != 1 || !bytes.Equal(got.images[0].data, []byte(tinyPNG)) {
				t.Errorf("%q: got %+v, %v", reply, got, err)
			}
		}
	}
}

func TestAnErrorMayBeAString(t *testing.T) {
	for _, reply := range []string{`{"error":"No capacity"}`, `data: {"error":"No capacity"}`} {
		if _, err := read(strings.NewReader(reply)); !errors.Is(err, dyntools.ErrUnknownOutcome) || !strings.Contains(err.Error(), "(No capacity)") {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Unix(1e9, 0).UTC()
	for values, want := range map[[2]string]string{
		{"17"}: "17 seconds", {"2.5"}: "3 seconds", {"60", "4200"}: "5 seconds", {now.Add(time.Hour).Format(http.TimeFormat)}: "3600 seconds",
		{"0"}: "2 seconds", {"60", "0"}: "2 seconds", {now.Add(-time.Second).Format(http.TimeFormat)}: "2 seconds",
		{}: "a minute", {"NaN"}: "a minute", {"-1"}: "a minute", {"1e99"}: "a minute",
	} {
		if got := retryAfter(http.Header{"Retry-After": {values[0]}, "Retry-After-Ms": {values[1]}}, now); got != want {
			t.Errorf("%q: got %s, want %s", values, got, want)
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, reply := range append(spellings(), `{"data":null}`, `{"data":[[`, "data: {\"error\":{\"code\":[]}}") {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		got, err := read(strings.NewReader(reply))
		_, explained := errors.AsType[failure](err)
		if err == nil && (len(got.images) == 0 || len(got.images) > maxCount) || err != nil && !explained && !errors.Is(err, dyntools.ErrUnknownOutcome) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
