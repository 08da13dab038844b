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

// saveAndReport saves the images as the call asks, even if the call has been stopped. The
// result holds the images even if saving them fails.
func (s *toolset) saveAndReport(call *dyntools.Call, args arguments, got *reply) (dyntools.Result, error) {
	sum := &summary{
		Provider: "openai",
		Model:    s.Model,
		Prompt:   args.Prompt,
		Count:    len(got.images),
		Source:   call.Tool,
		Notes:    got.notes(int(args.Count)),
	}
	names := &namer{prefix: trimExtension(args.Prefix), batch: max(int(args.Count), len(got.images)) > 1}
	content := make([]dyntools.Content, 1, 1+len(got.images)) // The first is for the summary.
	for _, picture := range got.images {
		sum.add(call, args, names, picture)
		content = append(content, dyntools.Content{MediaType: picture.mediaType, Data: picture.data})
	}
	sum.explainMissingFiles(args)
	text, err := jsonv2.Marshal(sum, jsontext.AllowInvalidUTF8(true))
	content[0].Text = string(text)
	return dyntools.Result{Content: content}, err
}

// add saves one image as the call asks, and adds its entry.
func (s *summary) add(call *dyntools.Call, args arguments, names *namer, picture image) {
	e := entry{
		Index:         len(s.Images) + 1,
		MediaType:     picture.mediaType,
		SizeBytes:     len(picture.data),
		RevisedPrompt: orNull(picture.revisedPrompt),
	}
	before := names.number
	if args.Save {
		path, err := folder(call.Cwd).save(args.OutputDir, names, picture)
		if err != nil {
			s.noteUnsaved(e, "to "+args.OutputDir, err)
		} else {
			e.SessionFile = new(filepath.ToSlash(path))
		}
	}
	e.Filename = names.last
	if names.number == before { // Saving has not given it a name.
		e.Filename = names.next(picture)
	}
	if args.Persist {
		metadata := s.metadata(args, picture)
		artifact := protocol.Artifact{Filename: e.Filename, MediaType: e.MediaType, Metadata: metadata}
		saved, err := call.SaveArtifact(artifact, picture.data)
		e.ArtifactID = orNull(saved.ID)
		if err != nil {
			s.noteUnsaved(e, "as an artifact", err)
		}
	}
	s.Images = append(s.Images, e)
}

// metadata returns what an image's artifact records of how it was made.
func (s *summary) metadata(args arguments, picture image) map[string]string {
	metadata := map[string]string{
		"provider":       s.Provider,
		"model":          s.Model,
		"prompt":         s.Prompt,
		"revised_prompt": picture.revisedPrompt,
		"size":           args.Size,
		"quality":        args.Quality,
		"background":     args.Background,
		"image_id":       args.ImageID,
		"path":           args.Path,
	}
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	return metadata
}

// explainMissingFiles says why there is no file, and how to get one for free. Otherwise a
// model might pay for the image again.
func (s *summary) explainMissingFiles(args arguments) {
	dirIgnored := !args.Save && args.OutputDir != defaultOutputDir
	if dirIgnored {
		s.Notes = append(s.Notes, "No file was written to output_dir, since save_to_session_fs is false.")
	}
	onlyArtifact := func(e entry) bool { return e.SessionFile == nil && e.ArtifactID != nil }
	if (dirIgnored || args.Save) && slices.ContainsFunc(s.Images, onlyArtifact) {
		const export = "For a file at no cost, the person can run: toolsidecar artifacts export ARTIFACT_ID FILE"
		s.Notes = append(s.Notes, export)
	}
}

func (s *summary) noteUnsaved(e entry, where string, err error) {
	s.Notes = append(s.Notes, fmt.Sprintf("Image %d could not be saved %s: %v. "+
		"It is in this result all the same; do not make it again.", e.Index, where, err))
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
