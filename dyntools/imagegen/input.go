package imagegen

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxInput is the API's 50 MB, which an image to edit must be under. Its reference
// does not say which megabyte it means, and a refusal there costs nothing.
const maxInput = 50 << 20

var errTooLarge = errors.New("it is not under 50 MB")

// readInputs makes the checks that need the thread's folder or the artifacts, and
// returns the images to edit.
func readInputs(call *dyntools.Call, args arguments) (inputs []image, err error) {
	work := folder(call.Cwd)
	if _, err = work.local(args.OutputDir); err == nil && args.Save {
		err = work.admits(args.OutputDir)
	}
	if err != nil {
		return nil, fmt.Errorf("output_dir: %w", err)
	}
	if args.ImageID != "" {
		_, data, err := call.ReadArtifact(args.ImageID)
		if errors.Is(err, protocol.NotFound) {
			return nil, fmt.Errorf("image_id: %w; give the artifact_id of an earlier result, or a file as path", err)
		}
		if inputs, err = appendInput(inputs, data, err); err != nil {
			return nil, fmt.Errorf("image_id: %w", err)
		}
	}
	if args.Path != "" {
		data, err := work.read(args.Path, call.StateFiles())
		if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(args.Path, "art_") {
			return nil, fmt.Errorf("path: %w; an artifact_id goes in image_id", err)
		}
		if inputs, err = appendInput(inputs, data, err); err != nil {
			return nil, fmt.Errorf("path: %w", err)
		}
	}
	return inputs, nil
}

func appendInput(inputs []image, data []byte, unread error) ([]image, error) {
	if unread != nil {
		return nil, unread
	}
	if len(data) >= maxInput {
		return nil, errTooLarge
	}
	input, err := newImage(data)
	return append(inputs, input), err
}
