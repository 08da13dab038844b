package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// folder is one of a user's folders, as each platform finds it.
type folder struct {
	xdg     string // the variable that names it on any platform
	windows string // the variable that names it on Windows
	unix    string // its place in the home folder
}

// DefaultPath returns where the user's config is, if they have a folder for it.
func DefaultPath() (path string, known bool) {
	path, err := folder{"XDG_CONFIG_HOME", "AppData", ".config"}.file(runtime.GOOS, "config.toml")
	return path, err == nil
}

// DefaultState returns where the user's state file is.
func DefaultState() (string, error) {
	path, err := folder{"XDG_STATE_HOME", "LocalAppData", ".local/state"}.file(runtime.GOOS, "state.db")
	if err != nil {
		return "", fmt.Errorf("no folder for the state file: %w; name one with --state or TOOLSIDECAR_STATE", err)
	}
	return path, nil
}

// file passes over a variable that holds a relative path, so that the working
// folder never supplies a config.
func (f folder) file(system, name string) (string, error) {
	variable, below := "HOME", f.unix
	switch {
	case filepath.IsAbs(os.Getenv(f.xdg)):
		variable, below = f.xdg, ""
	case system == "windows":
		variable, below = f.windows, ""
	case system == "darwin":
		below = "Library/Application Support"
	}
	if !filepath.IsAbs(os.Getenv(variable)) {
		return "", fmt.Errorf("%s does not hold an absolute path", variable)
	}
	return filepath.Join(os.Getenv(variable), below, "toolsidecar", name), nil
}
