package imagegen

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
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

	edgeStep  = 16
	maxEdge   = 3840
	maxRatio  = 3
	minPixels = 655_360
	maxPixels = 8_294_400
)

// maxPrefix leaves room, in a file name of 255 bytes, for a number and an extension.
const maxPrefix = 200

const defaultOutputDir = ".outputs/images"

// arguments are those of a call. The runtime has checked them against the input schema, and
// has filled in its defaults.
type arguments struct {
	Prompt     string  `json:"prompt"`
	Size       string  `json:"size"`
	Quality    string  `json:"quality"`
	Background string  `json:"background"`
	Format     string  `json:"format"`
	Count      float64 `json:"count"` // an integer, which may be written 2.0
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
	add := func(name, kind string, byDefault any, description string, choices ...string) *jsonschema.Schema {
		property := &jsonschema.Schema{Type: kind, Default: byDefault, Description: description, Enum: enum(choices)}
		properties.Set(name, property)
		return property
	}
	prompt := add("prompt", "string", nil, "What the image should show.")
	prompt.MaxLength = new(uint64(maxPrompt))
	if op.takesImages {
		add("image_id", "string", nil, "The artifact_id of an earlier image.")
		add("path", "string", nil, "A png, jpeg or webp file under 50 MB, within the working folder.")
	}
	add("size", "string", "auto", s.describeSizes()+".")
	add("quality", "string", s.DefaultQuality, "A higher quality is slower and costs more.", qualities()...)
	add("background", "string", "auto", "transparent needs the format png or webp.", "transparent", "opaque", "auto")
	add("format", "string", "png", "The file format.", "png", "jpeg", "webp")
	count := add("count", "integer", 1, "How many images to make. Each is paid for.")
	count.Minimum = "1"
	count.Maximum = number(maxCount)
	add("save_to_session_fs", "boolean", false, "Also write the images to output_dir. No file is overwritten.")
	add("output_dir", "string", defaultOutputDir,
		"A folder within the working folder. It is used only if save_to_session_fs is true.")
	add("filename_prefix", "string", op.prefix, "The files' name, with no folder and no extension.")
	add("persist_artifact", "boolean", true, "Keep each image, so that its artifact_id can be edited later.")
	raw, _ := json.Marshal(jsonschema.Schema{ // It holds nothing that can fail to marshal.
		Type:                 "object",
		Properties:           properties,
		Required:             []string{"prompt"},
		AdditionalProperties: jsonschema.FalseSchema,
	})
	return raw
}

func number(n int) json.Number { return json.Number(strconv.Itoa(n)) }

func enum(choices []string) (values []any) {
	for _, choice := range choices {
		values = append(values, choice)
	}
	return values
}

// argumentCheck returns the checks that need no file, and so come before any approval.
func (s *toolset) argumentCheck(op operation) func(json.RawMessage) error {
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
			return fmt.Errorf("size: %s takes %s; not %.40q", s.Model, s.describeSizes(), args.Size)
		case !isPlainName(args.Prefix):
			return fmt.Errorf(`filename_prefix: it must be a name of 1 to %d bytes, not only dots, `+
				`with no control character, /, \ or :; a folder goes in output_dir`, maxPrefix)
		case escapesFolder(args.OutputDir):
			return fmt.Errorf("output_dir: %w", errOutside)
		case escapesFolder(args.Path):
			return fmt.Errorf("path: %w", errOutside)
		}
		return nil
	}
}

func isPlainName(name string) bool {
	return strings.Trim(name, ". ") != "" && len(name) <= maxPrefix && filepath.IsLocal(name+".png") &&
		!strings.ContainsAny(name, `/\:`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// escapesFolder reports whether a relative path leads out of any folder that it starts in.
// A path that begins with ~ counts too, since its writer means the home folder.
func escapesFolder(path string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	return first == "~" || path != "" && !filepath.IsAbs(path) && !filepath.IsLocal(path)
}
