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
	Model          string `json:"model,omitempty" jsonschema_description:"The image model. Default: gpt-image-2.6-flare."`
	DefaultQuality string `json:"default_quality,omitempty" jsonschema:"enum=low,enum=medium,enum=high,enum=auto" jsonschema_description:"The quality of a call that names none. Default: medium."`
	PartialImages  *int   `json:"partial_images,omitempty" jsonschema:"minimum=0,maximum=3" jsonschema_description:"How many previews a single image is streamed with; with 0 it is not streamed. Default: 1."`
	BaseURL        string `json:"base_url,omitempty" jsonschema_description:"The API's address. Default: OPENAI_BASE_URL if there is no connection, else OpenAI's own."`
}

func (k *imageKeys) add(c *Config, t *tool) error {
	if err := k.check(c, t); err != nil {
		return err
	}
	definition := imagegen.Config{
		Name: t.name, Description: k.Description, Model: k.Model, DefaultQuality: k.DefaultQuality, PartialImages: k.PartialImages,
		BaseURL: k.BaseURL, Connection: c.connection(k.Connection), Options: t.options,
	}
	if k.Connection == "" {
		if definition.APIKey = os.Getenv(imagegen.KeyName); k.BaseURL == "" {
			definition.BaseURL = strings.TrimSpace(os.Getenv(imagegen.BaseURLName))
		}
	}
	if fault, ok := errors.AsType[*dyntools.ConfigError](definition.Check()); ok && t.table.member(fault.Key) == nil {
		return t.table.faultf("the variable %s: %s", imagegen.BaseURLName, fault.Err)
	} else if ok {
		return t.table.member(fault.Key).faultf("%s", fault.Err)
	}
	target, _ := url.Parse(strings.TrimSpace(cmp.Or(definition.BaseURL, imagegen.DefaultBaseURL))) // it has been checked
	c.bindOrigin(k.Connection, target)
	k.doubtIdleKeys(c, t)
	if k.Connection == "" && strings.TrimSpace(definition.APIKey) == "" {
		c.doubts = append(c.doubts, func() error {
			return t.table.faultf("it has no connection and %s is not set, so only a thread with a key of its own can use it", imagegen.KeyName)
		})
	}
	if err := definition.CheckShutdown(time.Now()); err != nil {
		c.doubts = append(c.doubts, func() error { return t.table.nearest("model").faultf("%v", err) })
	}
	c.images = &definition
	return nil
}

// doubtIdleKeys warns of common keys that do nothing for these tools.
func (k *imageKeys) doubtIdleKeys(c *Config, t *tool) {
	idle := func(set bool, key, cause string) {
		if set {
			c.doubts = append(c.doubts, func() error { return t.table.member(key).faultf("it has no effect: %s", cause) })
		}
	}
	idle(k.Defer, "defer", "the image tools are never deferred")
	idle(k.Resumable, "resumable", "a paid request is never repeated")
}

// check applies the rules that the toolset cannot know of, and claims the names of
// the two tools in place of the table's.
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
		} else if err := c.claim(name); err != nil {
			return t.table.faultf("%v", err)
		}
	}
	return nil
}
