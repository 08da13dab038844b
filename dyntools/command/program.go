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

// fingerprint sums up what a call would run. It is a hash, as Env may hold secrets.
func (c *command) fingerprint(call *dyntools.Call) ([]byte, error) {
	var paths []string
	if launch.IsPath(c.Command[0]) {
		paths = append(paths, launch.Within(c.Dir, c.Command[0]))
	}
	for _, script := range c.scripts {
		paths = append(paths, launch.Within(call.Cwd, script))
	}
	files := map[string][]byte{}
	for _, path := range paths {
		sum, err := launch.HashFile(path)
		if err != nil {
			return nil, fmt.Errorf("read what the command would run: %w", err)
		}
		files[path] = sum
	}
	hash := sha256.New()
	err := jsonv2.MarshalWrite(hash, struct {
		Command, PassEnv []string
		Env              map[string]string
		Output           string
		Files            map[string][]byte
	}{c.Command, slices.Sorted(slices.Values(c.PassEnv)), c.Env, c.Output, files}, jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return hash.Sum(nil), err
}
