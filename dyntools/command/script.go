package command

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

// Use says how a command is run, which decides where its scripts are looked for.
type Use int

const (
	// AsTool looks in Dir, and then in the working folder.
	AsTool Use = iota
	// AsCheck is for a guardrail, a rule or a preview. It looks only in Dir.
	AsCheck
	// AsWritten is for a command whose words are passed on as they are. It looks only in the working folder.
	AsWritten
)

// candidate is a file that a command runs if it is there.
type candidate struct {
	// path is as the command names it from its working folder.
	path string
	// named is false for a file that an interpreter only tries, such as the index.js of a folder.
	named bool
	// ifExecutable says that the file is mere data unless it can be run.
	ifExecutable bool
}

// Scripts returns the files of code that the command names, as it would find them in a working folder:
// its program if that is a path, and its scripts and modules. A program from PATH is not among them, nor is
// what a script loads. found are those that would be run. absent are those that the working folder lacks.
//
// Dir and cwd must be absolute.
func (c Config) Scripts(use Use, cwd string) (found, absent []string) {
	if len(c.InputSchema) == 0 {
		c.InputSchema = []byte(placeholder.NoArguments)
	}
	t := template{config: c, declared: placeholder.DeclaredBy(c.InputSchema)}
	l := locator{dir: c.Dir, resolve: c.resolve, pinned: c.Pinned, exclusive: use == AsCheck}
	if use == AsWritten {
		l.dir = cwd
		l.guesses = true
	}
	return c.scriptsAt(l.locate(t.split(c.Command)), cwd)
}

func (c Config) scriptsAt(located location, cwd string) (found, absent []string) {
	if launch.IsPath(c.Command[0]) {
		if program, err := launch.Program(c.Command[0], c.Dir, c.Env); err == nil {
			found = append(found, tidy(program))
		}
	}
	for _, path := range located.own {
		found = append(found, tidy(path))
	}
	for _, file := range located.candidates {
		path := tidy(launch.Within(cwd, c.withHome(file.path)))
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/"): // as in sh /dev/stdin
		case err == nil && file.ifExecutable && info.Mode()&0o111 == 0:
		case err == nil && !info.IsDir():
			found = append(found, path)
		case err != nil && file.named:
			absent = append(absent, path)
		}
	}
	return found, absent
}

// isInHome reports whether a shell expands nothing in a path but the home folder at its start.
func isInHome(path string) bool {
	path = strings.Replace(path, "${HOME}/", "~/", 1)
	return strings.HasPrefix(path, "~/") && !strings.ContainsAny(path, "$*?[`")
}

// withHome expands the home folder at the start of a path, as a shell would.
func (c Config) withHome(path string) string {
	home, set := c.Env["HOME"]
	if !set {
		home = os.Getenv("HOME")
	}
	for _, prefix := range []string{"~/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return launch.Within(home, rest)
		}
	}
	return path
}

// tidy cleans a path, unless that makes it lead to another file, as ".." after a link does.
func tidy(path string) string {
	cleaned := filepath.Clean(path)
	if !strings.Contains(path, "..") {
		return cleaned
	}
	meant, err := os.Stat(path)
	other, _ := os.Stat(cleaned) // If it is missing, it is not the same.
	if err == nil && !os.SameFile(meant, other) {
		return path
	}
	return cleaned
}

// expect notes a source that is not beside the config, with the other files that its program would try.
func (l *locator) expect(path string, s source) {
	suffixes := entryPoints(s.program)
	if slices.Contains(suffixes, "/index.js") {
		suffixes = append(suffixes, "/package.json") // It says which file of the folder is run.
	}
	for _, suffix := range suffixes {
		named := suffix == "" && s.role == file
		l.candidates = append(l.candidates, candidate{path: path + filepath.FromSlash(suffix), named: named})
	}
}

// suspect notes an argument of an unknown program that is written as a path, since that program may be a
// wrapper, as in mise exec -- ./build.sh.
func (l *locator) suspect(s source) {
	path := s.word.text
	if strings.Contains(path, "/") && !s.word.expands && !listed(dataExtensions, filepath.Ext(path)) {
		l.candidates = append(l.candidates, candidate{path: l.inFolder(path), ifExecutable: true})
	}
}

// guess notes an argument of an unknown program, if its name is that of a script.
func (l *locator) guess(s source) {
	const extensions = ".sh .bash .zsh .fish .ps1 .bat .cmd .py .pyz .js .mjs .cjs .ts .mts .cts .tsx " +
		".rb .pl .php .lua .go .jar .dll .wasm"
	_, path, isOption := strings.Cut(s.word.text, "=")
	if !isOption {
		path = s.word.text
	}
	if extension := filepath.Ext(path); extension != "" && listed(extensions, extension) {
		l.candidates = append(l.candidates, candidate{path: l.inFolder(path)})
	}
}
