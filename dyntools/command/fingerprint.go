package command

import (
	"crypto/sha256"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// fingerprint identifies what a call would run: the config, and the contents of the program
// and its scripts. It is a hash, since Env may hold secrets.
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
	}{
		Command: c.Command,
		PassEnv: slices.Sorted(slices.Values(c.PassEnv)),
		Env:     c.Env,
		Output:  c.Output,
		Files:   map[string][]byte{},
		Flags:   c.Flags,
	}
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
