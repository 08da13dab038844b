package imagegen

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxInput is the API's limit of 50 MB for an image to edit. Its reference does not say
// whether that is MB or MiB. This takes the larger, since a refusal by the API costs nothing.
const maxInput = 50 << 20

var errTooLarge = errors.New("it is not under 50 MB")

// readInputs makes the checks that need the thread's folder or the artifacts, and
// returns the images to edit.
func readInputs(call *dyntools.Call, args arguments) ([]image, error) {
	work := folder(call.Cwd)
	_, err := work.local(args.OutputDir)
	if err == nil && args.Save {
		err = work.checkDir(args.OutputDir)
	}
	if err != nil {
		return nil, fmt.Errorf("output_dir: %w", err)
	}
	var inputs []image
	if args.ImageID != "" {
		input, err := readArtifact(call, args.ImageID)
		if err != nil {
			return nil, fmt.Errorf("image_id: %w", err)
		}
		inputs = append(inputs, input)
	}
	if args.Path != "" {
		input, err := readFile(call, args.Path)
		if err != nil {
			return nil, fmt.Errorf("path: %w", err)
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func readArtifact(call *dyntools.Call, id string) (image, error) {
	_, data, err := call.ReadArtifact(id)
	switch {
	case errors.Is(err, protocol.NotFound):
		return image{}, fmt.Errorf("%w; give the artifact_id of an earlier result, or a file as path", err)
	case err != nil:
		return image{}, err
	case len(data) >= maxInput:
		return image{}, errTooLarge
	}
	return newImage(data)
}

func readFile(call *dyntools.Call, path string) (image, error) {
	data, err := folder(call.Cwd).read(path, call.StateFiles())
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path, "art_"):
		return image{}, fmt.Errorf("%w; an artifact_id goes in image_id", err)
	case err != nil:
		return image{}, err
	}
	return newImage(data)
}
