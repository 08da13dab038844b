package imagegen

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/invopop/jsonschema"
)

// The API's limits.
const (
	maxPrompt = 32_000 // characters
	maxCount  = 10

	edgeStep, maxEdge    = 16, 3840
	maxRatio             = 3
	minPixels, maxPixels = 655_360, 8_294_400
)

// maxPrefix leaves room, in a file name of 255 bytes, for a number and an extension.
const maxPrefix = 200

const defaultOutputDir = ".outputs/images"

// arguments fit the input schema, and have its defaults.
type arguments struct {
	Prompt     string  `json:"prompt"`
	Size       string  `json:"size"`
	Quality    string  `json:"quality"`
	Background string  `json:"background"`
	Format     string  `json:"format"`
	Count      float64 `json:"count"` // an integer, which may be spelled 2.0
	Save       bool    `json:"save_to_session_fs"`
	OutputDir  string  `json:"output_dir"`
	Prefix     string  `json:"filename_prefix"`
	Persist    bool    `json:"persist_artifact"`
	ImageID    string  `json:"image_id"`
	Path       string  `json:"path"`
}

func decodeArguments(raw json.RawMessage) (args arguments, err error) {
	err = jsonv2.Unmarshal(raw, &args)
	args.OutputDir = cmp.Or(args.OutputDir, defaultOutputDir)
	return args, err
}

func (s *toolset) inputSchema(op operation) json.RawMessage {
	properties := jsonschema.NewProperties()
	add := func(name, kind string, standard any, description string, choices ...string) *jsonschema.Schema {
		property := &jsonschema.Schema{Type: kind, Default: standard, Description: description, Enum: enum(choices)}
		properties.Set(name, property)
		return property
	}
	add("prompt", "string", nil, "What the image should show.").MaxLength = new(uint64(maxPrompt))
	if op.takesImages {
		add("image_id", "string", nil, "The artifact_id of an earlier image.")
		add("path", "string", nil, "A png, jpeg or webp file under 50 MB, within the working folder.")
	}
	add("size", "string", "auto", s.sizes()+".")
	add("quality", "string", s.DefaultQuality, "A higher quality is slower and costs more.", qualities()...)
	add("background", "string", "auto", "transparent needs the format png or webp.", "transparent", "opaque", "auto")
	add("format", "string", "png", "The file format.", "png", "jpeg", "webp")
	count := add("count", "integer", 1, "How many images to make. Each is paid for.")
	count.Minimum, count.Maximum = "1", json.Number(strconv.Itoa(maxCount))
	add("save_to_session_fs", "boolean", false, "Also write the images to output_dir. No file is overwritten.")
	add("output_dir", "string", defaultOutputDir, "A folder within the working folder. It is used only if save_to_session_fs is true.")
	add("filename_prefix", "string", op.prefix, "The files' name, with no folder and no extension.")
	add("persist_artifact", "boolean", true, "Keep each image, so that its artifact_id can be edited later.")
	raw, _ := json.Marshal(jsonschema.Schema{ // it holds nothing that can fail
		Type: "object", Properties: properties, Required: []string{"prompt"}, AdditionalProperties: jsonschema.FalseSchema,
	})
	return raw
}

func enum(choices []string) (values []any) {
	for _, choice := range choices {
		values = append(values, choice)
	}
	return values
}

// vet returns the checks that need no file, and so come before any approval.
func (s *toolset) vet(op operation) func(json.RawMessage) error {
	return func(raw json.RawMessage) error {
		args, err := decodeArguments(raw)
		switch {
		case err != nil:
			return err
		case strings.TrimSpace(args.Prompt) == "":
			return errors.New("prompt: it is empty")
		case op.takesImages && args.ImageID == "" && args.Path == "":
			return errors.New("give image_id, path or both: there is no image to edit")
		case args.Background == "transparent" && args.Format == "jpeg":
			return errors.New("background: transparent needs the format png or webp")
		case !s.takesSize(args.Size):
			return fmt.Errorf("size: %s takes %s; not %.40q", s.Model, s.sizes(), args.Size)
		case !plainName(args.Prefix):
			return fmt.Errorf(`filename_prefix: it must be a name of 1 to %d bytes, not only dots, with no control character, /, \ or :; a folder goes in output_dir`, maxPrefix)
		case leadsOut(args.OutputDir):
			return fmt.Errorf("output_dir: %w", errOutside)
		case leadsOut(args.Path):
			return fmt.Errorf("path: %w", errOutside)
		}
		return nil
	}
}

func plainName(name string) bool {
	return strings.Trim(name, ". ") != "" && len(name) <= maxPrefix && filepath.IsLocal(name+".png") &&
		!strings.ContainsAny(name, `/\:`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// leadsOut reports whether a relative path leaves its folder, whichever that is. A
// first element ~ means the home folder to whoever wrote it.
func leadsOut(path string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	return first == "~" || path != "" && !filepath.IsAbs(path) && !filepath.IsLocal(path)
}

func presets() []string { return []string{"auto", "1024x1024", "1536x1024", "1024x1536"} }

// sizing is which sizes a model takes besides the presets.
type sizing int

const (
	presetsOnly sizing = iota
	bounded
	unknown // the server is the judge
)

func (s *toolset) sizing() sizing {
	switch {
	case strings.HasPrefix(s.Model, "gpt-image-1"), s.Model == "chatgpt-image-latest":
		return presetsOnly
	case strings.HasPrefix(s.Model, "gpt-image-2"):
		return bounded
	}
	return unknown
}

func (s *toolset) sizes() string {
	text := strings.Join(presets(), ", ")
	switch s.sizing() {
	case bounded:
		text += fmt.Sprintf(", or WIDTHxHEIGHT with edges that are multiples of %d and at most %d, a ratio within %d:1, and %d to %d pixels",
			edgeStep, maxEdge, maxRatio, minPixels, maxPixels)
	case unknown:
		text += ", or another WIDTHxHEIGHT if the model has it"
	}
	return text
}

func (s *toolset) takesSize(size string) bool {
	if slices.Contains(presets(), size) {
		return true
	}
	var width, height int
	_, _ = fmt.Sscanf(size, "%dx%d", &width, &height) // spelling it again shows any fault
	short, long := min(width, height), max(width, height)
	if short < 1 || size != fmt.Sprintf("%dx%d", width, height) || s.sizing() == presetsOnly {
		return false
	}
	return s.sizing() == unknown || short%edgeStep == 0 && long%edgeStep == 0 && long <= maxEdge && long <= maxRatio*short &&
		short*long >= minPixels && short*long <= maxPixels
}
