// Package codexremote has a Codex that runs with --remote do what a local one does. A remote `codex exec`
// takes little more than a prompt, and a remote terminal UI drops some of its settings. So those
// are applied to its requests on their way to the app-server. docs/shim.md lists them.
package codexremote

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol/gitroot"
	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
)

// anyThread is the id that the client is told to resume. It takes only an id, so the
// thread is chosen when its request comes.
const anyThread = "00000000-0000-0000-0000-000000000000"

// Plan is a job whose folder and files have been checked.
type Plan struct {
	job codexargs.Job
	// folder is absolute, and has no links.
	folder string
	images []string
	schema jsontext.Value
	apiKey string
	// terminal is nil if the client is `codex exec`.
	terminal *terminal
}

// PrepareExec checks what can be checked without Codex. apiKey is CODEX_API_KEY.
func PrepareExec(job codexargs.Job, apiKey string) (*Plan, error) {
	p := &Plan{job: job, apiKey: apiKey}
	if err := cmp.Or(p.findFolder(), p.readSchema(), p.findImages()); err != nil {
		return nil, err
	}
	return p, nil
}

// Folder is where the app-server must run. A thread is not started with it as its cwd,
// since Codex would then record the project as trusted, which exec does not.
func (p *Plan) Folder() string { return p.folder }

// ServerFlags are those of the app-server.
func (p *Plan) ServerFlags() []string {
	if p.apiKey == "" {
		return p.job.Overrides
	}
	return slices.Concat(p.job.Overrides, []string{"-c", keyCredentialStore + "=" + storeInMemory})
}

// ClientArgs are the arguments of the Codex that connects to the address.
func (p *Plan) ClientArgs(address string) []string {
	args := slices.Concat([]string{"exec", "--remote", address}, p.job.Output)
	if p.job.Opening == "" {
		return slices.Concat(args, []string{"--"}, p.job.Prompt)
	}
	return slices.Concat(args, []string{"resume", "--", anyThread}, p.job.Prompt)
}

func (p *Plan) findFolder() error {
	folder := p.job.Folder
	if !filepath.IsAbs(folder) {
		current, err := os.Getwd()
		if err != nil {
			return fmt.Errorf("find the current folder: %w", err)
		}
		// Join would take ".." from the path as the shell spells it, which may lead through a link.
		folder = current + string(filepath.Separator) + folder
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return fmt.Errorf("find the folder to work in: %w", err)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("--cd names %s, which is not a folder", folder)
	}
	if !p.job.SkipsGitCheck && gitroot.Of(folder) == "" {
		// Scripts look for Codex's own words.
		return fmt.Errorf("%s is not in a Git repository. "+
			"Not inside a trusted directory and --skip-git-repo-check was not specified", folder)
	}
	p.folder = folder
	return nil
}

func (p *Plan) readSchema() error {
	if p.job.OutputSchema == "" {
		return nil
	}
	schema, err := os.ReadFile(p.job.OutputSchema)
	if err != nil {
		return fmt.Errorf("read the output schema: %w", err)
	}
	p.schema = schema
	if err := p.schema.Compact(); err != nil || len(p.schema) == 0 {
		err = cmp.Or(err, errors.New("it is empty"))
		return fmt.Errorf("the output schema %s is not valid JSON: %w", p.job.OutputSchema, err)
	}
	return nil
}

// findImages keeps a relative path from being read in the folder of --cd, where the app-server runs.
func (p *Plan) findImages() (err error) {
	p.images = slices.Clone(p.job.Images)
	for i := 0; i < len(p.images) && p.job.Folder != "" && err == nil; i++ {
		p.images[i], err = filepath.Abs(p.images[i])
	}
	return err
}

// withFolders adds to a thread's workspace roots the folders that it lacks. Relative ones start at base.
func withFolders(roots []string, base string, folders []string) []string {
	for _, folder := range folders {
		if root := resolve(base, folder); !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// resolve makes a path absolute as Codex does, for which ~ is the home folder.
func resolve(base, path string) string {
	startsAtHome := path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
	if home, err := os.UserHomeDir(); startsAtHome && err == nil {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
