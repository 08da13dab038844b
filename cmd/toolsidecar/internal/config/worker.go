package config

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// WorkerCommand is the hidden command of toolsidecar in which a background command runs.
const WorkerCommand = "job-worker"

// workerSetup is all that a worker needs to load a config as its sidecar did. Paths are
// bytes, since they need not be UTF-8.
type workerSetup struct {
	Path  []byte
	Text  []byte
	Files []savedFile
	// Scripts are those that lay beside the config, by their tool.
	Scripts map[string][][]byte
}

// savedFile is a file that the config names, as it was when the config was loaded.
type savedFile struct {
	Path []byte
	Text []byte
}

// WorkerSetup returns what [ForWorker] takes, or nil if no tool needs a worker.
func (c *Config) WorkerSetup() ([]byte, error) {
	if !slices.ContainsFunc(c.toolTables, toolTable.needsWorker) {
		return nil, nil
	}
	setup := workerSetup{Path: []byte(c.Path), Text: c.text, Files: c.files, Scripts: map[string][][]byte{}}
	for _, definition := range c.commands {
		if !c.tableOf(definition).needsWorker() {
			continue
		}
		scripts, err := definition.OwnFiles()
		if err != nil {
			return nil, err
		}
		for _, script := range scripts {
			setup.Scripts[definition.Name] = append(setup.Scripts[definition.Name], []byte(script))
		}
	}
	return jsonv2.Marshal(setup)
}

func (c *Config) tableOf(definition command.Config) toolTable {
	isIts := func(t toolTable) bool { return t.keys.Type == "command" && t.table.key == definition.Name }
	return c.toolTables[slices.IndexFunc(c.toolTables, isIts)]
}

func (t toolTable) needsWorker() bool { return t.keys.Type == "command" && t.keys.Background }

// ForWorker loads a config from its [Config.WorkerSetup], whatever has become of its files
// since. It keeps one command tool, the connections and the targets of notifications.
func ForWorker(setup []byte, tool string) (*Config, error) {
	var saved workerSetup
	if err := jsonv2.Unmarshal(setup, &saved); err != nil {
		return nil, fmt.Errorf("read the worker's config: %w", err)
	}
	c := &Config{Path: string(saved.Path), files: saved.Files, frozen: true}
	if err := c.load(&source{name: c.Path, text: saved.Text}); err != nil {
		return nil, err
	}
	return c, c.keepCommand(tool, saved.Scripts[tool])
}

func (c *Config) keepCommand(tool string, scripts [][]byte) error {
	c.commands = slices.DeleteFunc(c.commands, func(other command.Config) bool { return other.Name != tool })
	if len(c.commands) == 0 {
		return errors.New("the worker's config has no such command")
	}
	for _, script := range scripts {
		c.commands[0].Pinned = append(c.commands[0].Pinned, string(script))
	}
	c.tools = nil
	c.programs = nil
	c.servers = nil
	c.searches = nil
	c.images = nil
	// The sidecar has applied the caller rules. Here they only have to fit the one tool.
	c.settings.Programmatic = c.tableOf(c.commands[0]).callable()
	return nil
}

// readFile reads a file that the config names. Each is read once, and a worker gets that copy.
func (c *Config) readFile(path string) (*source, error) {
	for _, file := range c.files {
		if string(file.Path) == path {
			return &source{name: path, text: file.Text}, nil
		}
	}
	if c.frozen {
		return nil, fs.ErrNotExist
	}
	file, err := readSource(path)
	if err == nil {
		c.files = append(c.files, savedFile{Path: []byte(path), Text: file.text})
	}
	return file, err
}
