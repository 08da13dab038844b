package imagegen

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// summary is the JSON text of a result.
type summary struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Prompt   string `json:"prompt"`
	Count    int    `json:"count"`
	// Source is the tool that made the images.
	Source string  `json:"source"`
	Images []entry `json:"images"`
	// Notes say what went wrong although there are images.
	Notes []string `json:"notes,omitempty"`
}

type entry struct {
	Index         int     `json:"index"`
	ArtifactID    *string `json:"artifact_id"`
	SessionFile   *string `json:"session_file"`
	Filename      string  `json:"filename"`
	MediaType     string  `json:"media_type"`
	SizeBytes     int     `json:"size_bytes"`
	RevisedPrompt *string `json:"revised_prompt"`
}

// keep saves the images as the call asks, even if it has been stopped, and returns
// them even if that fails.
func (s *toolset) keep(call *dyntools.Call, args arguments, got *harvest) (dyntools.Result, error) {
	sum := &summary{Provider: "openai", Model: s.Model, Prompt: args.Prompt, Count: len(got.images), Source: call.Tool, Notes: got.notes(int(args.Count))}
	names := &namer{prefix: stem(args.Prefix), batch: max(int(args.Count), len(got.images)) > 1}
	content := make([]dyntools.Content, 1, 1+len(got.images))
	for _, picture := range got.images {
		sum.add(call, args, names, picture)
		content = append(content, dyntools.Content{MediaType: picture.mediaType, Data: picture.data})
	}
	sum.explainMissingFiles(args)
	text, err := jsonv2.Marshal(sum, jsontext.AllowInvalidUTF8(true))
	content[0].Text = string(text)
	return dyntools.Result{Content: content}, err
}

func (s *summary) add(call *dyntools.Call, args arguments, names *namer, picture image) {
	e := entry{Index: len(s.Images) + 1, MediaType: picture.mediaType, SizeBytes: len(picture.data), RevisedPrompt: orNull(picture.revisedPrompt)}
	before := names.number
	if args.Save {
		if path, err := folder(call.Cwd).save(args.OutputDir, names, picture); err != nil {
			s.unsaved(e, "to "+args.OutputDir, err)
		} else {
			e.SessionFile = new(filepath.ToSlash(path))
		}
	}
	if e.Filename = names.last; names.number == before {
		e.Filename = names.next(picture)
	}
	if args.Persist {
		metadata := map[string]string{
			"provider": s.Provider, "model": s.Model, "prompt": s.Prompt, "revised_prompt": picture.revisedPrompt,
			"size": args.Size, "quality": args.Quality, "background": args.Background, "image_id": args.ImageID, "path": args.Path,
		}
		maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
		artifact, err := call.SaveArtifact(protocol.Artifact{Filename: e.Filename, MediaType: e.MediaType, Metadata: metadata}, picture.data)
		if e.ArtifactID = orNull(artifact.ID); err != nil {
			s.unsaved(e, "as an artifact", err)
		}
	}
	s.Images = append(s.Images, e)
}

// explainMissingFiles keeps a model from paying again for the sake of a file.
func (s *summary) explainMissingFiles(args arguments) {
	ignored := !args.Save && args.OutputDir != defaultOutputDir
	if ignored {
		s.Notes = append(s.Notes, "No file was written to output_dir, since save_to_session_fs is false.")
	}
	if (ignored || args.Save) && slices.ContainsFunc(s.Images, func(e entry) bool { return e.SessionFile == nil && e.ArtifactID != nil }) {
		s.Notes = append(s.Notes, "For a file at no cost, the person can run: toolsidecar artifacts export ARTIFACT_ID FILE")
	}
}

func (s *summary) unsaved(e entry, where string, err error) {
	s.Notes = append(s.Notes, fmt.Sprintf("Image %d could not be saved %s: %v. It is in this result all the same; do not make it again.", e.Index, where, err))
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
