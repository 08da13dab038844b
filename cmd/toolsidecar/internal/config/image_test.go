package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const imageTable = "[tools.images]\ntype = 'image'\n"

func TestImageFaultsHaveLineAndCause(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	const clash = "[tools.edit_image]\ntype = 'prompt'\ntemplate = 'x'\n"
	for text, want := range map[string]string{
		imageTable + "partial_images = 4":          ":3: tools.images.partial_images: it must be 0 to 3",
		imageTable + "partial_images = 'two'":      ":3: tools.images.partial_images: must be a whole number",
		imageTable + "default_quality = 'best'":    ":3: tools.images.default_quality: it must be one of low,",
		imageTable + "base_url = 'example.com/v1'": ":3: tools.images.base_url: it must be an https://",
		imageTable + "read_only = true":            ":3: tools.images.read_only: each call costs money",
		imageTable + "allowed_callers = []":        ":3: tools.images.allowed_callers: the allowed callers",
		imageTable + "[tools.b]\ntype = 'image'":   `:3: tools.b: there can be one table of type "image"`,
		imageTable + clash:                         ":3: tools.edit_image: another table serves",
		clash + imageTable:                         ":4: tools.images: it serves edit_image",

		imageTable + "base_url = 'http://example.com'\nconnection = 'k'\n[connections.k]\ntype = 'api_key'": ":4: tools.images.connection: the secret",
	} {
		if _, err := Load(write(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	t.Setenv("OPENAI_BASE_URL", "nowhere")
	if _, err := Load(write(t, imageTable)); !strings.Contains(fmt.Sprint(err), ":1: tools.images: the variable OPENAI_BASE_URL: it must be") {
		t.Errorf("got %v", err)
	}
}

func TestImageVariablesAreForATableWithNoConnection(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "key")
	t.Setenv("OPENAI_BASE_URL", "http://localhost/variable")
	for text, want := range map[string]string{
		"":                                  "key http://localhost/variable",
		"base_url = 'http://localhost/own'": "key http://localhost/own",
		"connection = 'k'\n[connections.k]\ntype = 'api_key'": " ",
	} {
		c, err := Load(write(t, imageTable+text))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.images.APIKey + " " + c.images.BaseURL; got != want || slices.Contains(c.Names(), "images") || len(c.Warnings()) > 0 {
			t.Errorf("%q: got %q with the tools %q and the warnings %v", text, got, c.Names(), c.Warnings())
		}
	}
}
