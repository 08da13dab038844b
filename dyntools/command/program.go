package command

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// resolve returns the file that a program's word leads to, through PATH, Windows's
// PATHEXT and links. It returns the word if there is none.
func (c Config) resolve(program string) string {
	path, err := launch.Program(program, c.Dir, c.Env)
	if err != nil {
		return program
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || isBatchFile(path) {
		return path
	}
	return target
}

// fingerprint sums up what a call would run. It is a hash, as Env may hold secrets.
func (c *command) fingerprint(call *dyntools.Call) ([]byte, error) {
	located := c.template.locate()
	paths := located.own
	for _, script := range located.others {
		paths = append(paths, launch.Within(call.Cwd, script))
	}
	program, err := launch.Program(c.Command[0], c.Dir, c.Env)
	if err == nil && launch.IsPath(c.Command[0]) {
		paths = append(paths, program)
	}
	basis := struct {
		Command []string
		PassEnv []string
		Env     map[string]string
		Output  string
		Files   map[string][]byte
		Flags   map[string]string `json:",omitempty"`
	}{c.Command, slices.Sorted(slices.Values(c.PassEnv)), c.Env, c.Output, map[string][]byte{}, c.Flags}
	for _, path := range paths {
		basis.Files[path], err = launch.HashFile(path)
		if err != nil {
			return nil, fmt.Errorf("read what the command would run: %w", err)
		}
	}
	hash := sha256.New()
	err = jsonv2.MarshalWrite(hash, basis, jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return hash.Sum(nil), err
}
