package mcptools

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// threadMark stands for the thread's folder in a config.
const threadMark = "{thread}"

// placement is a server's program as it is run for one thread.
type placement struct {
	command []string
	env     map[string]string
	cwd     string // "" stands for a private folder
	// links are the names beside the config that a private folder must have a link to.
	links []string
	// files are those that the command names as code, for the fingerprint of an approval.
	files []string
}

// FollowsThread reports whether a session is made for the thread's folder.
func (c Config) FollowsThread() bool { return c.isGivenFolder() || hasMark(c.Cwd) }

// isGivenFolder reports whether the server is told the thread's folder, wherever it runs.
func (c Config) isGivenFolder() bool {
	return c.Roots ||
		slices.ContainsFunc(c.Command, hasMark) ||
		slices.ContainsFunc(slices.Collect(maps.Values(c.Env)), hasMark) ||
		!c.hasFixedFolder() && slices.ContainsFunc(c.Command, isDot)
}

// hasFixedFolder reports whether cwd names one folder for all threads. The words of the
// command then mean what they mean there.
func (c Config) hasFixedFolder() bool { return c.Cwd != "" && !hasMark(c.Cwd) }

func hasMark(text string) bool { return strings.Contains(text, threadMark) }

// isDot reports whether a word, or the value of an option, is the working folder.
func isDot(word string) bool {
	_, value := splitOption(word)
	return value != "" && filepath.Clean(value) == "."
}

// hasMarkInScript reports whether a command has a word like "cd {thread} && serve", or gives
// a shell any script with the mark.
func hasMarkInScript(command []string) bool {
	shells := []string{"sh", "bash", "dash", "zsh", "ksh", "fish"}
	inShell := false
	for i, word := range command {
		last := strings.LastIndex(word, threadMark)
		isScript := inShell && strings.HasPrefix(command[i-1], "-") && strings.HasSuffix(command[i-1], "c")
		if last >= 0 && (isScript || strings.ContainsAny(word[:last], " \t\r\n;&|`")) {
			return true
		}
		inShell = slices.Contains(shells, filepath.Base(word)) || inShell && strings.HasPrefix(word, "-")
	}
	return false
}

// splitOption splits a word such as --config=server.json after its "=". Any other word is all value.
func splitOption(word string) (option, value string) {
	end := strings.IndexByte(word, '=') + 1
	if !strings.HasPrefix(word, "-") {
		end = 0
	}
	return word[:end], word[end:]
}

// place returns how the program is run for a thread in a folder.
func (c Config) place(folder string) placement {
	fill := strings.NewReplacer(threadMark, folder).Replace
	p := placement{env: map[string]string{}}
	if c.Cwd != "" {
		p.cwd = launch.Within(c.Dir, fill(c.Cwd))
	}
	for name, value := range c.Env {
		p.env[name] = fill(value)
		if !c.hasFixedFolder() && isPathLike(value) && !isDot(value) && c.liesBeside(value) {
			p.env[name] = launch.Within(c.Dir, value)
		}
	}
	for i, word := range c.Command {
		switch {
		case i == 0:
			word = fill(word)
			if launch.IsPath(word) {
				p.files = append(p.files, launch.Within(c.Dir, word))
			}
		case hasMark(word):
			word = fill(word)
		case c.hasFixedFolder():
			p.noteFile(word)
		case c.Command[i-1] == "-m" && c.hasModule(word):
			p.searchFirst(c.Dir)
		default:
			word = p.relocate(c, word, folder)
		}
		p.command = append(p.command, word)
	}
	return p
}

// CommandIn returns the program's words as they are for a thread in a folder, and the folders in which it
// finds the files that those name. Dir must be absolute.
func (c Config) CommandIn(folder string) (words, folders []string) {
	p := c.place(folder)
	if p.cwd != "" {
		folders = append(folders, p.cwd)
	}
	// A private folder has links to what lies beside the config, and Python is sent there for modules.
	if p.cwd == "" || p.env["PYTHONPATH"] != c.Env["PYTHONPATH"] {
		folders = append(folders, c.Dir)
	}
	return p.command, folders
}

// noteFile counts a word such as ./server.js among the files, as seen from the working folder.
func (p *placement) noteFile(word string) {
	if p.cwd != "" && startsWithDots(word) {
		p.files = append(p.files, launch.Within(p.cwd, word))
	}
}

// relocate returns what a word must be for a program that does not run in the config's folder.
func (p *placement) relocate(c Config, word, folder string) string {
	option, value := splitOption(word)
	if isDot(word) {
		return option + folder
	}
	if !c.liesBeside(value) {
		p.noteFile(word)
		return word
	}
	path := launch.Within(c.Dir, value)
	if startsWithDots(word) {
		p.files = append(p.files, path)
	}
	switch {
	case isPathLike(value):
		return option + path
	case p.cwd == "":
		// A bare word, such as "run" or "data", may be a subcommand that a file happens
		// to be named like. With a link it need not be changed, and works as either.
		p.links = append(p.links, value)
	case isFile(path):
		return option + path
	}
	return word
}

func startsWithDots(word string) bool {
	return strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../")
}

func isPathLike(word string) bool { return launch.IsPath(word) || strings.Contains(word, ".") }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// liesBeside reports whether a relative path leads from the config's folder to a file or a folder.
func (c Config) liesBeside(path string) bool {
	if path == "" || filepath.IsAbs(path) {
		return false
	}
	_, err := os.Stat(launch.Within(c.Dir, path))
	return err == nil
}

// hasModule reports whether a name is that of a Python module beside the config.
func (c Config) hasModule(name string) bool {
	path := launch.Within(c.Dir, strings.ReplaceAll(name, ".", "/"))
	return isFile(path+".py") || isFile(filepath.Join(path, "__main__.py"))
}

// searchFirst has Python look for modules in a folder, in place of its working folder.
func (p *placement) searchFirst(folder string) {
	folders := append([]string{folder}, filepath.SplitList(p.env["PYTHONPATH"])...)
	p.env["PYTHONPATH"] = strings.Join(folders, string(filepath.ListSeparator))
	p.env["PYTHONSAFEPATH"] = "1"
}
