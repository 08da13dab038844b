//go:build unix

package codex

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// serveImages makes the image tools the only ones, on a stand-in for their API.
func (r *rig) serveImages() *standin.Server {
	api := standin.New(r.t, "test-key")
	r.write("tools.toml", fmt.Sprintf("secret_store = 'file'\n[tools.images]\ntype = 'image'\nbase_url = %q\nconnection = 'openai'\n"+
		"[connections.openai]\ntype = 'api_key'\nfrom_command = ['echo', 'test-key']\n", api.URL))
	return api
}

// draw calls an image tool as the usage note tells a model to, and checks that the
// model receives the picture as an image.
func (r *rig) draw(c *client, thread, tool, arguments string, picture []byte) (output string) {
	r.t.Helper()
	_, q := c.turn(thread)
	contains(r.t, "the developer's messages", q.messages("developer"), "pass its artifact_id as image_id")
	call := direct(tool, tool, arguments)
	if r.mode == code {
		call = script(tool, fmt.Sprintf(`const [json, ...urls] = (await tools.%s(%s)).split("\n"); text(json); for (const url of urls) image(url)`, tool, arguments))
	}
	q = r.model.then(q, call)
	type part struct {
		Type string
		URL  string `json:"image_url"`
	}
	var images []string
	for _, it := range q.Input {
		if it.CallID == tool && bytes.HasPrefix(it.Output, []byte("[")) {
			for _, p := range decode[[]part](r.t, it.Output) {
				if p.Type == "input_image" {
					images = append(images, p.URL)
				}
			}
		}
	}
	if len(images) != 1 || images[0] != "data:image/png;base64,"+base64.StdEncoding.EncodeToString(picture) {
		r.t.Fatalf("the model has %d images, and not just the picture, with: %.1000s", len(images), q.output(tool))
	}
	c.finish(q)
	return q.output(tool)
}

func TestImageIsEditedByIDAfterARestart(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		api, first, second := r.serveImages(), standin.Picture("png", 1), standin.Picture("png", 2)
		c := r.proxy()
		thread := c.newThread()
		id := regexp.MustCompile(`art_\w+`).FindString(r.draw(c, thread, "generate_image", `{"prompt":"a cat"}`, first))
		c.quit()

		api.Next(standin.Send(second))
		c = r.proxy()
		c.resume(thread)
		r.draw(c, thread, "edit_image", fmt.Sprintf(`{"prompt":"add a hat","image_id":%q,"save_to_session_fs":true}`, id), second)
		c.quit()
		if requests := api.Requests(); len(requests) != 2 || !bytes.Equal(requests[1].Images[0].Data, first) {
			t.Fatalf("the API got %d requests, and not the first picture in the second", len(requests))
		}
		if r.read("work/.outputs/images/edited-image.png") != string(second) {
			t.Fatal("the thread's folder lacks the edited picture")
		}
	})
}
