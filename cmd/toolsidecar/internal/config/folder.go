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

// file returns the path of toolsidecar's file of that name in the folder. It never uses
// a variable that holds a relative path, so the working folder cannot supply a config.
func (f folder) file(system, name string) (string, error) {
	var variable, subfolder string
	switch {
	case filepath.IsAbs(os.Getenv(f.xdg)):
		variable = f.xdg
	case system == "windows":
		variable = f.windows
	case system == "darwin":
		variable = "HOME"
		subfolder = "Library/Application Support"
	default:
		variable = "HOME"
		subfolder = f.unix
	}
	if !filepath.IsAbs(os.Getenv(variable)) {
		return "", fmt.Errorf("%s does not hold an absolute path", variable)
	}
	return filepath.Join(os.Getenv(variable), subfolder, "toolsidecar", name), nil
}
