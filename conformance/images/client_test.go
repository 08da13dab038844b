//go:build unix

package images

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// outcome is what OpenAI's client made of a reply.
type outcome struct {
	Events []string
	Images [][]byte
	Error  string
}

func (m *machine) client(key string, requests ...object) []outcome {
	m.Helper()
	node, noNode := exec.LookPath("node")
	_, noClient := os.Stat("../peers/node_modules/openai")
	if err := errors.Join(noNode, noClient); err != nil && os.Getenv("CI") == "true" {
		m.Fatalf("a real peer is missing: %v", err)
	} else if err != nil {
		m.Skipf("a real peer is missing (`npm ci` in conformance/peers installs it): %v", err)
	}
	var log bytes.Buffer
	cmd := m.command(node, must(filepath.Abs("testdata/client.mjs")))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(object{"baseURL": m.api.URL, "apiKey": key, "requests": requests}))), &log
	out, err := cmd.Output()
	if err != nil {
		m.Fatalf("%v\n%s", err, &log)
	}
	return decode[[]outcome](out)
}

// ask is a request for the client: a valid one, with changes.
func ask(changes object, files ...object) object {
	params := object{"model": "gpt-image-2.6-flare", "prompt": "a \"cat\" у капелюсі", "n": 1, "size": "auto", "quality": "medium", "background": "auto", "output_format": "png"}
	maps.Copy(params, changes)
	return object{"params": params, "files": files}
}

func file(mediaType string, data []byte) object { return object{"type": mediaType, "data": data} }

func TestOurRequestsAreThoseOfOpenAIsClient(t *testing.T) {
	m := newMachine(t, "")
	streamed, webp := object{"stream": true, "partial_images": 1}, standin.Picture("webp", 1)
	outcomes := m.client(configuredKey,
		ask(streamed),
		ask(object{"n": 3, "size": "1536x864", "quality": "high", "background": "transparent", "output_format": "webp"}),
		ask(streamed, file("image/webp", webp)),
		ask(object{"n": 2, "output_format": "jpeg"}, file("image/png", png(1)), file("image/webp", webp)),
	)
	m.same(outcomes[0].Events, "[image_generation.partial_image image_generation.completed]")
	m.same(outcomes[2].Events, "[image_edit.partial_image image_edit.completed]")

	m.write("work/a.webp", webp)
	h := m.open()
	const prompt = `{"prompt":"a \"cat\" у капелюсі"`
	first := h.make(generate, prompt+`}`)
	ours := []made{
		first,
		h.make(generate, prompt+`,"count":3,"size":"1536x864","quality":"high","background":"transparent","format":"webp"}`),
		h.make(edit, prompt+`,"path":"a.webp"}`),
		h.make(edit, prompt+`,"count":2,"format":"jpeg","path":"a.webp","image_id":%q}`, first.Images[0].ArtifactID),
	}
	requests := m.api.Requests()
	for i, got := range ours {
		theirs, mine := requests[i], requests[len(ours)+i]
		theirs.Gone, mine.Gone = nil, nil
		m.same(outcomes[i].Error, "")
		m.same(mine, theirs)
		m.same(got.pictures, outcomes[i].Images)
	}
}

func TestStandInRefusesWhatTheReferenceDoes(t *testing.T) {
	m := newMachine(t, "")
	good := file("image/png", png(1))
	var requests []object
	var fields []string
	refused := func(field string, values ...any) {
		for _, value := range values {
			requests, fields = append(requests, ask(object{field: value}), ask(object{field: value}, good)), append(fields, field, field)
		}
	}
	refused("model", "gpt-image-1", "dall-e-3")
	refused("prompt", "", strings.Repeat("a", 32001))
	refused("n", 0, 11, 1.5)
	refused("size", "256x256", "1000x1000", "3200x1024", "4096x2048", "3840x3840")
	refused("quality", "hd")
	requests = append(requests, ask(object{"model": "gpt-image-2", "quality": "max"}))
	fields = append(fields, "quality")
	refused("background", "red")
	refused("output_format", "jpg")
	refused("partial_images", 1, 4)
	refused("response_format", "b64_json")
	requests = append(requests, ask(object{"background": "transparent", "output_format": "jpeg"}), ask(object{"n": "2"}),
		ask(nil, file("image/jpeg", png(1))), ask(nil, file("application/octet-stream", png(1))), ask(nil, file("image/png", []byte("text"))))
	fields = append(fields, "background", "n has", "image", "image", "image")
	for i, got := range m.client(configuredKey, requests...) {
		m.has(got.Error, "BadRequestError", fields[i])
	}
	m.has(m.client("wrong", ask(nil))[0].Error, "AuthenticationError invalid_api_key")
}
