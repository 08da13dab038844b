package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/imagegen"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// imageKeys are the keys of type = "image".
type imageKeys struct {
	commonKeys
	Model          string `json:"model,omitempty"`
	DefaultQuality string `json:"default_quality,omitempty" jsonschema:"enum=low,enum=medium,enum=high,enum=auto"`
	PartialImages  *int   `json:"partial_images,omitempty" jsonschema:"minimum=0,maximum=3"`
	BaseURL        string `json:"base_url,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (imageKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Model":          "The image model. Default: gpt-image-2.6-flare.",
		"DefaultQuality": "The quality of a call that names none. Default: medium.",
		"PartialImages":  "How many previews a single image is streamed with; with 0 it is not streamed. Default: 1.",
		"BaseURL":        "The API's address. Default: OPENAI_BASE_URL if there is no connection, else OpenAI's own.",
	}[field]
}

func (k *imageKeys) add(c *Config, t *tool) error {
	if err := k.check(c, t); err != nil {
		return err
	}
	definition := imagegen.Config{
		Name:           t.name,
		Description:    k.Description,
		Model:          k.Model,
		DefaultQuality: k.DefaultQuality,
		PartialImages:  k.PartialImages,
		BaseURL:        k.BaseURL,
		Connection:     c.connection(k.Connection),
		Options:        t.options,
	}
	if k.Connection == "" {
		definition.APIKey = os.Getenv(imagegen.KeyName)
		if k.BaseURL == "" {
			definition.BaseURL = strings.TrimSpace(os.Getenv(imagegen.BaseURLName))
		}
	}
	if fault, ok := errors.AsType[*dyntools.ConfigError](definition.Check()); ok {
		if at := t.table.find(fault.Key); at != t.table {
			return at.faultf("%s", fault.Err)
		}
		return t.table.faultf("the variable %s: %s", imagegen.BaseURLName, fault.Err)
	}
	// Check has parsed the URL already, so this cannot fail.
	target, _ := url.Parse(strings.TrimSpace(cmp.Or(definition.BaseURL, imagegen.DefaultBaseURL)))
	c.bindOrigin(k.Connection, target)
	if k.Defer {
		c.warnf(t.table.member("defer"), "it has no effect: the image tools are never deferred")
	}
	if k.Resumable {
		c.warnf(t.table.member("resumable"), "it has no effect: a paid request is never repeated")
	}
	if k.Connection == "" && strings.TrimSpace(definition.APIKey) == "" {
		c.warnf(t.table, "it has no connection and %s is not set, so only a thread with a key of its own can use it",
			imagegen.KeyName)
	}
	if err := definition.CheckShutdown(time.Now()); err != nil {
		c.warnf(t.table.nearest("model"), "%v", err)
	}
	c.images = &definition
	return nil
}

// check applies the rules that the toolset cannot know of. The table's own name is no
// tool's name, so check releases it and reserves the names of the two image tools.
func (k *imageKeys) check(c *Config, t *tool) error {
	switch {
	case c.images != nil:
		return t.table.faultf(`there can be one table of type "image", and %q is one already`, c.images.Name)
	case k.ReadOnly:
		return t.table.member("read_only").faultf("each call costs money, so it must be journalled")
	case t.table.member("output_schema") != nil:
		return t.table.member("output_schema").faultf("the result holds images, which no schema describes")
	}
	if err := t.checkParts(); err != nil {
		return err
	}
	delete(c.names, protocol.ScriptName("", t.name))
	for _, name := range []string{imagegen.Generate, imagegen.Edit} {
		if slices.Contains(c.Names(), name) {
			return t.table.faultf("it serves %s, and another tool has that name", name)
		}
		if err := c.claimName(name, t.table); err != nil {
			return t.table.faultf("%v", err)
		}
	}
	return nil
}
