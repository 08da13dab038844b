// Package imagegen serves the tools generate_image and edit_image over OpenAI's
// Images API. docs/images.md is its manual.
//
// Each request costs money. So all is checked first, no request is sent twice, and
// an image that has arrived is returned whatever else fails.
package imagegen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// The tools' names.
const (
	Generate = "generate_image"
	Edit     = "edit_image"
)

// The secrets that a thread may bring, named for the variables of OpenAI's clients.
const (
	KeyName     = "OPENAI_API_KEY"
	BaseURLName = "OPENAI_BASE_URL"
)

// DefaultBaseURL is OpenAI's own address.
const DefaultBaseURL = "https://api.openai.com/v1"

const (
	defaultModel    = "gpt-image-2.6-flare"
	defaultQuality  = "medium"
	defaultPartials = 1
	maxPartials     = 3
	defaultTimeout  = 10 * time.Minute
)

// Config describes the toolset. It reads no variable itself.
type Config struct {
	// Name is the toolset's. The default is "images".
	Name string
	// Description is added to each tool's own.
	Description string
	// Model is any name. The default is gpt-image-2.6-flare.
	Model string
	// DefaultQuality is low, medium (the default), high or auto.
	DefaultQuality string
	// PartialImages is how many previews a single image is streamed with: 0 to 3,
	// or nil for 1. With 0 it is not streamed.
	PartialImages *int
	// BaseURL is where the API is. The default is [DefaultBaseURL].
	BaseURL string
	// Connection gives the credential. Without one, APIKey does.
	Connection dyntools.Connection
	APIKey     string
	// Options apply to both tools, as with [dyntools.Share], and must not make them read-only.
	Options []dyntools.Option
}

// Check returns a [*dyntools.ConfigError] if a setting is wrong, or the error of [dyntools.Tool.Check].
func (c Config) Check() error {
	s, err := newToolset(c)
	if err != nil {
		return err
	}
	return cmp.Or(s.tool(generating()).Check(), s.tool(editing()).Check())
}

// toolset is a config that has been checked, with its defaults filled in.
type toolset struct {
	Config
	base     *url.URL
	partials int
}

// Toolset returns the toolset of [Generate] and [Edit].
func Toolset(config Config) dyntools.Toolset {
	return dyntools.Toolset{
		Name:    cmp.Or(config.Name, "images"),
		About:   about,
		Usage:   usage,
		Secrets: []string{config.APIKey},
		Open: func(context.Context) ([]*dyntools.Tool, error) {
			s, err := newToolset(config)
			if err != nil {
				return nil, err
			}
			return []*dyntools.Tool{s.tool(generating()), s.tool(editing())}, nil
		},
	}
}

func newToolset(config Config) (*toolset, error) {
	s := &toolset{Config: config, partials: *cmp.Or(config.PartialImages, new(defaultPartials))}
	s.Model = config.model()
	s.DefaultQuality = cmp.Or(s.DefaultQuality, defaultQuality)
	var err error
	s.base, err = parseBaseURL(cmp.Or(s.BaseURL, DefaultBaseURL))
	switch {
	case err != nil:
		return nil, &dyntools.ConfigError{Key: "base_url", Err: err}
	case !slices.Contains(qualities(), s.DefaultQuality):
		choices := strings.Join(qualities(), ", ")
		return nil, &dyntools.ConfigError{Key: "default_quality", Err: errors.New("it must be one of " + choices)}
	case s.partials < 0 || s.partials > maxPartials:
		return nil, &dyntools.ConfigError{Key: "partial_images", Err: fmt.Errorf("it must be 0 to %d", maxPartials)}
	}
	if s.Connection == nil {
		s.Connection = configuredKey(s.APIKey)
	}
	return s, nil
}

func qualities() []string { return []string{"low", "medium", "high", "auto"} }

// operation is what tells the two tools apart.
type operation struct {
	tool, description string
	path              string // below the base URL
	prefix            string // of file names
	starting          string // the first progress message
	takesImages       bool
}

func generating() operation {
	return operation{
		tool: Generate,
		description: "Generate images from a prompt. It returns them, and JSON with an artifact_id for each, " +
			"which " + Edit + " takes. Each call costs money.",
		path:     "images/generations",
		prefix:   "generated-image",
		starting: "Generating the image.",
	}
}

func editing() operation {
	return operation{
		tool: Edit,
		description: "Make new images from an existing one and a prompt. " +
			"Give image_id, path or both; they are left unchanged. " +
			"It returns the images, and JSON with an artifact_id for each. Each call costs money.",
		path:        "images/edits",
		prefix:      "edited-image",
		starting:    "Editing the image.",
		takesImages: true,
	}
}

func (s *toolset) tool(op operation) *dyntools.Tool {
	options := []dyntools.Option{
		dyntools.Type("image"),
		dyntools.Uses(s.Connection),
		dyntools.ThreadSecrets(KeyName, BaseURLName),
		dyntools.Costly(),
		dyntools.Vet(s.argumentCheck(op)),
		dyntools.Fingerprint(s.fingerprint),
	}
	both := func() []json.RawMessage {
		return []json.RawMessage{s.inputSchema(generating()), s.inputSchema(editing())}
	}
	options = append(options, dyntools.Share(both)(s.Options...))
	options = append(options, dyntools.DefaultTimeout(defaultTimeout))
	options = append(options, dyntools.NeverDefer()) // It comes last, so that the config cannot undo it.
	description := strings.TrimSpace(op.description + "\n\n" + s.Description)
	run := func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) { return s.run(ctx, call, op) }
	return dyntools.NewTool(op.tool, description, s.inputSchema(op), run, options...)
}
