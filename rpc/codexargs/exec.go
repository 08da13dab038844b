package codexargs

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The values of --sandbox, from the narrowest to the widest.
const (
	ReadOnly       = "read-only"
	WorkspaceWrite = "workspace-write"
	FullAccess     = "danger-full-access"
)

// Job is what the command line of `codex exec`, or of the terminal UI, asks for. Its paths are as they were written.
type Job struct {
	// Opening is "resume", "fork", or "" for a new thread.
	Opening string
	// Thread is the id or name of the thread to resume or fork.
	Thread string
	// Last asks for the latest thread, and All for one of any folder.
	Last, All bool
	// Prompt has no word, or one.
	Prompt []string

	// Overrides are the flags that set Codex's config.
	Overrides []string
	// Output holds the flags that only concern what is printed.
	Output []string
	JSON   bool

	Folder, Model, Profile, Sandbox          string
	OutputSchema, ThreadSource, CyberProgram string
	AddedFolders, Images                     []string

	Ephemeral, NeverAsks, SkipsGitCheck, TrustsHooks bool
}

// Job reads a line of the kind [Exec]. Each flag is in the job, or else an error.
func (l Line) Job() (Job, error) {
	if l.Kind() != Exec {
		return Job{}, errors.New("this command of Codex runs no turn that could have the tools")
	}
	for i, f := range l.flags {
		if err := l.checkFlag(f, l.flags[:i]); err != nil {
			return Job{}, err
		}
	}
	job := Job{
		Opening:       l.Subcommand,
		Last:          l.Has("--last"),
		All:           l.Has("--all") || l.Subcommand == "fork",
		Overrides:     l.Overrides(),
		Output:        l.outputFlags(),
		JSON:          l.Has("--json"),
		Folder:        l.value("--cd"),
		Model:         l.value("--model"),
		Profile:       l.value("--profile"),
		OutputSchema:  l.value("--output-schema"),
		ThreadSource:  l.value("--thread-source"),
		CyberProgram:  l.value("--cyber-access-program"),
		AddedFolders:  l.values("--add-dir"),
		Ephemeral:     l.Has("--ephemeral"),
		NeverAsks:     l.Has(flagBypass),
		SkipsGitCheck: l.Has("--skip-git-repo-check", flagBypass),
		TrustsHooks:   l.Has(flagBypassHooks),
	}
	job.Overrides = append(job.Overrides, l.rootOverrides()...)
	for _, list := range l.values("--image") {
		job.Images = append(job.Images, strings.Split(list, ",")...)
	}
	if job.Ephemeral && job.Opening == "resume" {
		return Job{}, errors.New("--ephemeral cannot be used with resume, which adds to the stored thread. Use fork")
	}
	if err := cmp.Or(l.readSandbox(&job), l.readOperands(&job)); err != nil {
		return Job{}, err
	}
	return job, nil
}

func (l Line) checkFlag(f flag, before []flag) error {
	use := useOf(f.name)
	repeated := slices.ContainsFunc(before, func(other flag) bool {
		return other.name == f.name && other.depth == f.depth
	})
	switch {
	case obstacle(f.name) != "":
		return fmt.Errorf("%s cannot be used with the tools: %s", f.name, obstacle(f.name))
	case use == unknown, use == rootOnly && f.depth > 0:
		return fmt.Errorf("%q is not a flag of exec that toolsidecar knows, so it cannot be applied", f.name)
	case use == resumeOnly && (l.Subcommand != "resume" || f.depth < 2):
		return fmt.Errorf("%s belongs after exec resume", f.name)
	case f.fault != nil:
		return f.fault
	case repeated && use != often:
		return fmt.Errorf("%s may be given only once", f.name)
	}
	for _, value := range f.values {
		if err := checkValue(f.name, value); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(name, value string) error {
	choices := map[string][]string{
		"--ask-for-approval":     {"on-request", "never"},
		"--color":                {"always", "never", "auto"},
		"--cyber-access-program": {"standard", "daybreak_blue", "daybreak_red"},
		"--sandbox":              {ReadOnly, WorkspaceWrite, FullAccess},
	}[name]
	switch {
	case value == "":
		return fmt.Errorf("the value of %s is empty", name)
	case choices != nil && !slices.Contains(choices, value):
		return fmt.Errorf("%s is %q, but must be one of: %s", name, value, strings.Join(choices, ", "))
	case name == "--profile" && !regexp.MustCompile(`^[\w-]+$`).MatchString(value):
		return fmt.Errorf("--profile is %q, but must be a plain name such as work", value)
	case name == "--config" && !strings.Contains(value, "="):
		return errors.New("Codex's -c and --config take KEY=VALUE") //nolint:staticcheck // Codex is a name.
	}
	return nil
}

// rootOverrides returns the settings that flags before exec stand for.
func (l Line) rootOverrides() []string {
	var words []string
	if policy := l.value("--ask-for-approval"); policy != "" {
		words = append(words, "-c", "approval_policy="+strconv.Quote(policy))
	}
	if l.Has("--search") {
		words = append(words, "-c", `web_search="live"`)
	}
	return words
}

func (l Line) outputFlags() []string {
	var words []string
	if l.Has("--json") {
		words = append(words, "--json")
	}
	for _, name := range []string{"--color", "--output-last-message"} {
		if l.Has(name) {
			words = append(words, name+"="+l.value(name))
		}
	}
	return words
}

// readSandbox refuses flags that ask for two sandboxes, since one of them would be wider than asked for.
func (l Line) readSandbox(job *Job) error {
	job.Sandbox = l.value("--sandbox")
	switch {
	case l.Has(flagApproveForMe) && l.Has("--sandbox", flagBypass):
		return fmt.Errorf("%s chooses the sandbox, so it cannot be used with another flag that does", flagApproveForMe)
	case l.Has(flagApproveForMe) && l.value("--ask-for-approval") == "never":
		return fmt.Errorf("%s has requests approved, so it cannot be used with -a never", flagApproveForMe)
	case l.Has(flagApproveForMe):
		job.Overrides = append(job.Overrides, "-c", `approvals_reviewer="auto_review"`)
		job.Overrides = append(job.Overrides, "-c", `approval_policy="on-request"`)
		job.Overrides = append(job.Overrides, "-c", `sandbox_mode="workspace-write"`)
	case l.Has(flagBypass) && cmp.Or(job.Sandbox, FullAccess) != FullAccess:
		return fmt.Errorf("%s turns the sandbox off, so it cannot be used with --sandbox %s", flagBypass, job.Sandbox)
	case l.Has(flagBypass):
		job.Sandbox = FullAccess
	}
	return nil
}

// readOperands finds the thread and the prompt. A prompt may also stand before resume or fork.
func (l Line) readOperands(job *Job) error {
	operands := l.Operands
	loneWordIsPrompt := job.Last && len(operands) == 1
	if job.Opening != "" && len(operands) > 0 && !loneWordIsPrompt {
		job.Thread = operands[0]
		operands = operands[1:]
	}
	job.Prompt = slices.Concat(l.earlier, operands)
	if len(job.Prompt) > 1 {
		return errors.New("exec takes one prompt; put quotes around one that has spaces")
	}
	return nil
}
