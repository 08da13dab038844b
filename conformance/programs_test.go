//go:build unix

package conformance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// TestPrograms runs the scripts in which a program goes on after its process has ended. They get
// the tools of programs/config.toml, behind those of their own settings.toml.
func TestPrograms(t *testing.T) {
	t.Parallel()
	binary := sidecar.Binary(t)
	tools, err := os.ReadFile("programs/config.toml")
	check(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "programs", RequireUniqueNames: true, Cmds: commands(),
		Setup: func(env *testscript.Env) error {
			env.Values[scriptKey{}] = &script{binary: binary, hosts: map[string]*host{}}
			env.Vars = append(env.Vars, environment(env.WorkDir)...)
			settings, err := os.ReadFile(filepath.Join(env.WorkDir, "settings.toml"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			err = os.WriteFile(filepath.Join(env.WorkDir, "config.toml"), append(settings, tools...), 0o666)
			return errors.Join(err, furnish(env.WorkDir))
		},
	})
}
