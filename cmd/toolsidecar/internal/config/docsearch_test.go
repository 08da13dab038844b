package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSearchKeys(t *testing.T) {
	const (
		tool  = "[tools.d]\ntype = 'vectorstore'\n"
		docs  = tool + "source = '.'\n"
		model = docs + "[tools.d.embeddings]\nmodel = 'm'\n"
		local = model + "url = 'http://127.0.0.1:1/v1'\n"
		key   = "[connections.key]\ntype = 'api_key'\nfrom_env = 'KEY'\n"
	)
	for text, want := range map[string]string{
		tool:                                      ":1: tools.d: it has no source",
		tool + "source = ''":                      ":3: tools.d.source: it is empty",
		tool + "source = 'gs://a/b'":              `:3: tools.d.source: "gs://" is not a kind of source`,
		tool + "source = 's3://id:hunter2@a/b'":   ":3: tools.d.source: it is written as s3://NAME/prefix/",
		tool + "source = 'file://docs'":           ":3: tools.d.source: a file address is written as",
		tool + "source = 'https://a:hunter2@%zz'": ":3: tools.d.source: it is not a valid web address",
		docs + "passage_size = 5":                 ":4: tools.d.passage_size: it must be from 100",
		docs + "max_unpacked_size = 'big'":        ":4: tools.d.max_unpacked_size: must be a number of bytes",
		docs + "encoding = 'ansi'":                `:4: tools.d.encoding: "ansi" is not known`,
		docs + "instance_credentials = true":      ":4: tools.d.instance_credentials: it is for an s3:// source",
		docs + "read_only = false":                ":4: tools.d.read_only: a search is always read-only",
		docs + "connection = 'key'\n" + key:       ":4: tools.d.connection: it gives the key of embeddings",
		docs + "embeddings = 'm'":                 ":4: tools.d.embeddings: must be a table",
		model:                                     ":4: tools.d.embeddings: it needs both url and model",
		model + "url = 'localhost:11434'":         ":6: tools.d.embeddings.url: it must be an address",
		local + "models = 'm'":                    `:7: tools.d.embeddings.models: unknown key; did you mean "model"?`,
		local + "connection = 'kye'\n" + key:      ":7: tools.d.embeddings.connection: there is no such connection",
		head + "source = '.'":                     ":4: tools.t.source: this key is for tools of type",
		model + "url = 'http://example.test/v1'\nconnection = 'key'\n" + key: "allow_http",
	} {
		if _, err := Load(write(t, text)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}

	c := mustLoad(t, write(t, "[tools.d]\ntype = 'hierarchical_document'\ndescription = 'D.'\nsource = 'absent'"))
	if got := fmt.Sprint(c.Warnings()); !strings.Contains(got, ":4: tools.d.source: ") {
		t.Errorf("the warnings are %s", got)
	}
	list, err := open(t, c).Tools().Wait(t.Context())
	if err != nil || list.Tools[0].Type != "hierarchical_document" || !list.Tools[0].SupportsInit || !list.Tools[0].ReadOnly {
		t.Errorf("got %+v, %v", list, err)
	}
}
