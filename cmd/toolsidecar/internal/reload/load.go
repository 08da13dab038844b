package reload

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
)

// Load reads the user's config as a process starts with it. That is what is saved, unless a
// sandboxed agent could write the file: then it is what was last trusted.
func Load(options Options) (*Follower, error) {
	var record *trust.Record
	var err error
	if options.Path != "" {
		record, err = options.Store.Get(options.Path)
	}
	command := options.Command(filepath.Dir(options.Path))
	if err != nil {
		return nil, fmt.Errorf("%w; `%s` makes a new one", err, command)
	}
	if record == nil || !record.Binding {
		cfg, err := LoadSaved(options)
		if err != nil {
			return nil, err
		}
		return newFollower(cfg, record, options), nil
	}
	cfg, err := readCopy(record.Files, nil, nil)
	if err != nil {
		const format = "the config as it was last trusted has a fault; mend the file and run `%s`:\n%w"
		return nil, fmt.Errorf(format, command, err)
	}
	f := newFollower(cfg, record, options)
	if !options.Watch { // A door's first look tells the same.
		f.mu.Lock()
		defer f.mu.Unlock()
		f.readSavedLocked(f.user, time.Now())
		f.publishLocked(f.user)
	}
	return f, nil
}

// CheckTrusted fails if the user's config, as it is saved, would not be in force at a start.
func CheckTrusted(options Options) error {
	record, err := options.Store.Get(options.Path)
	if err != nil || record == nil || !record.Binding {
		return err
	}
	saved, err := readSaved(options.Path, true, nil)
	if err != nil || record.SameFiles(filesOf(saved)) {
		return err
	}
	return errors.New(heldBackMessage(options.Path, options.Command(filepath.Dir(options.Path))))
}

// TrustFirst is for a first config that toolsidecar has written itself. If its path was guarded while there
// was no file, it needs no yes.
func TrustFirst(options Options, cfg *config.Config) error {
	record, err := options.Store.Get(options.Path)
	if err != nil || record == nil || !record.Binding || record.Files != nil {
		return err
	}
	return options.Store.Put(options.Path, trust.Record{Content: trust.ContentOf(cfg), Binding: true})
}

// LoadSaved returns the user's config as it is saved, trusted or not. Nothing of it may be run.
func LoadSaved(options Options) (*config.Config, error) {
	return readSaved(cmp.Or(options.Named, options.Path), options.Named == "", nil)
}

// readSaved reads the user's config. If that is optional and missing, it gives the built-in one.
func readSaved(path string, optional bool, previous *config.Config) (*config.Config, error) {
	if optional && isMissing(path) {
		path = ""
	}
	return config.Read(config.Source{Path: path, Previous: previous})
}

// readCopy reads a config from a copy of its files, and nothing from the disk.
func readCopy(files []config.File, user, previous *config.Config) (*config.Config, error) {
	path := trust.Content{Files: files}.Path()
	return config.Read(config.Source{Path: path, Saved: files, User: user, Previous: previous})
}

// filesOf returns a config's content without its scripts. cfg may be nil.
func filesOf(cfg *config.Config) trust.Content {
	if cfg == nil {
		return trust.Content{}
	}
	return trust.Content{Files: cfg.Files()}
}

func pathsOf(files []config.File) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
