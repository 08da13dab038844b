package command

import (
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// OwnFiles returns the scripts of the command that lie in its Dir now, or are Pinned. Another process
// that is given them as [Config.Pinned] runs the same scripts, and never looks for one that has
// gone in a call's folder.
func (c Config) OwnFiles() (files []string, err error) {
	if len(c.InputSchema) == 0 {
		c.InputSchema = []byte(placeholder.NoArguments)
	}
	c.Dir, err = filepath.Abs(c.Dir)
	if err != nil {
		return nil, err
	}
	t, err := newTemplate(c)
	if err != nil {
		return nil, err
	}
	t.pinned = c.Pinned
	return t.locate().own, nil
}
