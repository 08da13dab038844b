package codexargs

import (
	"fmt"
	"slices"
	"strings"
)

// TerminalJob reads a line of the kind [Terminal]. The UI reads the line too, and checks it. So
// the job holds only what is needed to apply the flags that a UI with --remote refuses or drops.
func (l Line) TerminalJob() (Job, error) {
	for _, name := range []string{"--remote", "--cloud"} {
		if l.Has(name) {
			return Job{}, fmt.Errorf("%s cannot be used: %s", name, obstacle(name))
		}
	}
	job := Job{
		Opening:       l.Command,
		Overrides:     l.Overrides(),
		Folder:        l.value("--cd"),
		Profile:       l.value("--profile"),
		Sandbox:       l.value("--sandbox"),
		AddedFolders:  l.values("--add-dir"),
		SkipsGitCheck: true,
	}
	switch {
	case l.Has(flagBypass):
		job.Sandbox = FullAccess
	case l.Has(flagApproveForMe):
		job.Sandbox = WorkspaceWrite
	}
	return job, nil
}

// RemoteArgs returns the line's words for a terminal UI with --remote, without the flags that are applied for it.
func (l Line) RemoteArgs() []string {
	args := slices.Clone(l.args)
	for _, f := range slices.Backward(l.flags) {
		var words []string
		switch {
		case f.fault != nil: // The UI will say what is wrong.
			return l.args
		case f.name == "--image": // In this form it cannot take the word after a flag that has gone.
			for _, value := range f.values {
				words = append(words, "--image="+value)
			}
		case !f.refusedByRemoteUI():
			continue
		}
		args = slices.Replace(args, f.at, f.at+len(f.words), words...)
	}
	return args
}

func (f flag) refusedByRemoteUI() bool {
	if f.name == "--config" {
		key, value, _ := strings.Cut(f.values[0], "=")
		return strings.HasPrefix(key, "sandbox_workspace_write") && strings.Contains(key+value, "writable_roots")
	}
	return f.name == "--add-dir" || f.name == "--no-daemon"
}
