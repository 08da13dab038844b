package codexargs

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestKind(t *testing.T) {
	for kind, lines := range map[Kind][]string{
		Terminal:         {"", "hi", "resume --last", "fork ID", "-m exec", "-- exec", "-i a exec", "resume exec"},
		AppServer:        {"app-server", "-c a=1 app-server --analytics-default-enabled", "--enable exec app-server"},
		Exec:             {"exec", "e hi", "-s read-only exec", "exec -- --help", "exec -m review", "exec fork ID -"},
		ExecWithoutTools: {"review --base main", "exec review --uncommitted", "exec fork ID"},
		Other:            {"-c a=1 mcp list", "-V", "exec -h", "exec help", "app-server generate-ts", "sandbox exec"},
	} {
		for _, line := range lines {
			if got := Read(strings.Fields(line)).Kind(); got != kind {
				t.Errorf("%q is of kind %d, want %d", line, got, kind)
			}
		}
	}
}

func TestJob(t *testing.T) {
	list := strings.Fields
	for line, want := range map[string]Job{
		"exec -":                   {Prompt: list("-")},
		"exec -C=x -mo3 -- -s":     {Folder: "x", Model: "o3", Prompt: list("-s")},
		"exec hi -i a,b c":         {Images: list("a b c"), Prompt: list("hi")},
		"exec resume ID -i a hi":   {Opening: "resume", Thread: "ID", Images: list("a"), Prompt: list("hi")},
		"exec resume --last hi":    {Opening: "resume", Last: true, Prompt: list("hi")},
		"exec hi resume --last":    {Opening: "resume", Last: true, Prompt: list("hi")},
		"exec fork name resume":    {Opening: "fork", Thread: "name", All: true, Prompt: list("resume")},
		"-a never --search exec":   {Overrides: list(`-c approval_policy="never" -c web_search="live"`)},
		"exec --yolo":              {Sandbox: FullAccess, NeverAsks: true, SkipsGitCheck: true},
		"-c a=1 exec --enable=f":   {Overrides: list("-c a=1 --enable=f")},
		"exec --experimental-json": {JSON: true, Output: list("--json")},
		"exec -o out":              {Output: list("--output-last-message=out")},

		"-s danger-full-access exec -s read-only": {Sandbox: ReadOnly},
		"--add-dir a exec --add-dir b":            {AddedFolders: list("a b")},
	} {
		if got, err := Read(list(line)).Job(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v; want %+v", line, got, err, want)
		}
	}
}

func TestJobRefuses(t *testing.T) {
	for line, cause := range map[string]string{
		"exec --full-auto":                   `"--full-auto" is not a flag`,
		"--new exec":                         `"--new" is not a flag`,
		"exec --search":                      `"--search" is not a flag`,
		"exec --worktree":                    "makes no worktree",
		"exec --ignore-rules":                "--ignore-rules cannot be used",
		"exec --remote=unix://":              "--remote cannot be used",
		"exec --ephemeral resume ID":         "--ephemeral cannot be used with resume",
		"exec --last":                        "belongs after exec resume",
		"exec -s":                            "-s needs a value",
		"exec -m --json":                     "-m needs a value",
		"exec --sandbox=":                    "is empty",
		"exec -s readonly":                   "must be one of",
		"exec --ephemeral=false":             "takes no value",
		"exec -s read-only -s read-only":     "only once",
		"exec -s read-only --yolo":           "turns the sandbox off",
		"exec -s read-only --approve-for-me": "chooses the sandbox",
		"-a never exec --approve-for-me":     "-a never",
		"-a sometimes exec":                  "must be one of",
		"exec -p ../other":                   "plain name",
		"exec --config tools.toml":           "KEY=VALUE",
		"exec fix it":                        "one prompt",
	} {
		if _, err := Read(strings.Fields(line)).Job(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %q", line, err, cause)
		}
	}
}

func TestRemoteArgs(t *testing.T) {
	for line, want := range map[string]string{
		"--no-daemon resume --add-dir=a --last --add-dir b hi":   "resume --last hi",
		"-i a b --add-dir c hi":                                  "--image=a --image=b hi",
		"-c sandbox_workspace_write.writable_roots=[] -c a=1 hi": "-c a=1 hi",
		"-p work -- --add-dir":                                   "-p work -- --add-dir",
		"-m --add-dir a hi":                                      "-m --add-dir a hi",
	} {
		if got := strings.Join(Read(strings.Fields(line)).RemoteArgs(), " "); got != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

// FuzzRead checks that no word is lost, and that a job has no sandbox but one that its line names.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"exec -s read-only --yolo", "-c a=1 e -ia,b c -- -x", "exec hi resume --last -sworkspace-write",
		"exec --approve-for-me fork a b", "exec --dangerously-bypass-approvals-and-sandbox -", "app-server daemon",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		l := Read(args)
		read := len(l.earlier) + len(l.Operands) + len(strings.Fields(l.Command+" "+l.Subcommand))
		for _, flag := range l.flags {
			read += len(flag.words)
		}
		if slices.Contains(args, "--") {
			read++
		}
		if read != len(args) {
			t.Fatalf("%d of %d words were read: %+v", read, len(args), l)
		}
		if remote := Read(l.RemoteArgs()); !slices.Equal(remote.Operands, l.Operands) {
			t.Fatalf("%q has other operands", l.RemoteArgs())
		}
		job, err := l.Job()
		if err != nil {
			return
		}
		asked := l.value("--sandbox")
		if asked == "" && l.Has(flagBypass) {
			asked = FullAccess
		}
		if job.Sandbox != asked || job.NeverAsks && job.Sandbox != FullAccess || len(job.Prompt) > 1 {
			t.Fatalf("the job is %+v", job)
		}
		settings := l.values("--config")
		if !slices.Equal(Read(job.Overrides).values("--config")[:len(settings)], settings) {
			t.Fatalf("the overrides %q are not those of the line", job.Overrides)
		}
	})
}
