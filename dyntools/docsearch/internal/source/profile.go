package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gopkg.in/ini.v1"
)

// readProfile returns a section of a cloud's settings file. If path is "", the file
// is at inHome. A missing file or section is an empty section.
func readProfile(path, inHome, name string) (*ini.Section, error) {
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, inHome)
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, IgnoreInlineComment: true}, data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid settings file", path) // err would quote the line
	}
	return file.Section(name), nil
}
