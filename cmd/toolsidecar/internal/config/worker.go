package config

import (
	"errors"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// WorkerCommand is the hidden command of toolsidecar in which a background command runs.
const WorkerCommand = "job-worker"

// workerSetup is all that a worker needs to load a config as its sidecar did. Paths are
// bytes, since they need not be UTF-8.
type workerSetup struct {
	Files []savedFile
	// UsersFiles are those of the user's config, if Files are a project's. The built-in config has none.
	UsersFiles []savedFile
	IsProject  bool
	// Pinned are the tool's scripts that lay beside the config.
	Pinned   [][]byte
	Verdicts []verdict
}

// savedFile is a file that the config names, as it was when the config was loaded.
type savedFile struct {
	Path []byte
	Text []byte
}

func saveFiles(files []File) (saved []savedFile) {
	for _, file := range files {
		saved = append(saved, savedFile{Path: []byte(file.Path), Text: file.Text})
	}
	return saved
}

// readSaved reads a config from its saved files. With none it is the built-in one.
func readSaved(saved []savedFile, user *Config) (*Config, error) {
	from := Source{User: user}
	for _, file := range saved {
		from.Saved = append(from.Saved, File{Path: string(file.Path), Text: file.Text})
	}
	if len(saved) > 0 {
		from.Path = from.Saved[0].Path
	}
	return Read(from)
}

// worker returns nil if the config has no background command.
func (c *Config) worker(w Wiring) *dyntools.Worker {
	if !slices.ContainsFunc(c.toolTables, toolTable.needsWorker) {
		return nil
	}
	return &dyntools.Worker{Command: []string{w.Self, WorkerCommand}, Path: w.Path, SetupFor: c.workerSetup}
}

// workerSetup returns what [ForWorker] takes for one call.
func (c *Config) workerSetup(call *dyntools.Call) ([]byte, error) {
	verdicts, err := c.verdictsFor(call.Tool, call.Cwd)
	if err != nil {
		return nil, err
	}
	setup := workerSetup{Files: saveFiles(c.Files()), Verdicts: verdicts}
	if c.user != nil {
		setup.IsProject = true
		setup.UsersFiles = saveFiles(c.user.Files())
	}
	if definition := c.commandNamed(call.Tool); definition != nil {
		for _, script := range definition.Pinned {
			setup.Pinned = append(setup.Pinned, []byte(script))
		}
	}
	return jsonv2.Marshal(setup, jsontext.AllowInvalidUTF8(true))
}

func (c *Config) commandNamed(name string) *command.Config {
	i := slices.IndexFunc(c.commands, func(other command.Config) bool { return other.Name == name })
	if i < 0 {
		return nil
	}
	return &c.commands[i]
}

func (c *Config) tableOf(definition command.Config) toolTable {
	isIts := func(t toolTable) bool { return t.keys.Type == "command" && t.table.key == definition.Name }
	return c.toolTables[slices.IndexFunc(c.toolTables, isIts)]
}

func (t toolTable) needsWorker() bool { return t.keys.Type == "command" && t.keys.Background }

// ForWorker loads a config from a job's setup, whatever has become of its files
// since. It keeps one command tool, the connections and the targets of notifications.
func ForWorker(setup []byte, tool string) (*Config, error) {
	var saved workerSetup
	if err := jsonv2.Unmarshal(setup, &saved); err != nil {
		return nil, fmt.Errorf("read the worker's config: %w", err)
	}
	user, err := readSaved(saved.UsersFiles, nil)
	if err != nil {
		return nil, err
	}
	if !saved.IsProject {
		user = nil
	}
	c, err := readSaved(saved.Files, user)
	if err != nil {
		return nil, err
	}
	check := replayVerdicts(saved.Verdicts)
	c.CheckScripts(check)
	c.usersConfig().CheckScripts(check)
	return c.withOnly(tool, saved.Pinned)
}

// withOnly returns a config with the user's settings, and with one of c's commands as its only tool.
func (c *Config) withOnly(tool string, scripts [][]byte) (*Config, error) {
	definition := c.commandNamed(tool)
	if definition == nil {
		return nil, errors.New("the worker's config has no such command")
	}
	for _, script := range scripts {
		definition.Pinned = append(definition.Pinned, string(script))
	}
	user := c.usersConfig()
	only := &Config{
		Path:        user.Path,
		files:       user.files,
		settings:    user.settings,
		commands:    []command.Config{*definition},
		targets:     user.targets,
		connections: user.connections,
	}
	// The sidecar has applied the caller rules. Here they only have to fit the one tool.
	only.settings.Programmatic = c.tableOf(*definition).callable()
	return only, nil
}
