package command

// This file knows how languages find the code that a command names by other means
// than a script's path.

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// pythonPrelude replaces the working folder with the config's folder in Python's module search
// path. pythonVariable keeps newer versions of Python from importing from the working folder
// as they start, before the prelude has run.
const (
	pythonPrelude = "import sys; sys.path[:] = [%+q] + [p for p in sys.path if p]; " +
		"__import__('os').environ.pop('PYTHONSAFEPATH', None); "
	pythonVariable = "PYTHONSAFEPATH=1"
)

func isPython(program string) bool { return listed("python pythonw pypy py", program) }

func isShell(program string) bool {
	s, _ := interpreterSyntax(program)
	return s.shell || program == "fish"
}

// entryPoints returns the suffixes that a program tries on a script's name to find its file.
func entryPoints(program string) []string {
	switch {
	case isPython(program):
		return []string{"", "/__main__.py"}
	case listed("node nodejs tsx ts-node bun", program):
		return []string{"", ".js", ".ts", "/index.js", "/index.ts"}
	case program == "ruby":
		return []string{"", ".rb"}
	}
	return []string{""}
}

// relocateModule returns Python code that runs a module from beside the config. It
// returns the module's name if Python is to look for it as usual.
func (l *locator) relocateModule(name string) string {
	path := strings.ReplaceAll(name, ".", "/")
	suffixes := []string{".py", "/__main__.py", "/__init__.py"}
	if !l.find(launch.Within(l.dir, path), suffixes...) && !l.exclusive {
		l.others = append(l.others, l.inFolder(path+".py"))
		for _, suffix := range suffixes {
			l.candidates = append(l.candidates, candidate{path: l.inFolder(path + suffix)})
		}
		return name
	}
	return l.python(fmt.Sprintf("import runpy; runpy.run_module(%+q, run_name='__main__', alter_sys=True)", name))
}

// relocateImports keeps inline Python from importing the workspace's files. It is not enough
// to search the workspace last, because the standard library tries to import modules that
// exist only on other systems, and the workspace could supply those.
func (l *locator) relocateImports(code string) string {
	return l.python(fmt.Sprintf("exec(%+q)", code))
}

func (l *locator) python(code string) string {
	l.variables = []string{pythonVariable}
	return fmt.Sprintf(pythonPrelude, l.dir) + code
}

// asPythonCode returns the words that replace an option which names a module, such
// as -m or -um, so that it takes code. The code is empty unless it is attached.
func asPythonCode(program, option, code string) []string {
	if program == "uv" {
		return []string{"python", "-c" + code}
	}
	return []string{strings.TrimSuffix(option, "m") + "c" + code}
}

// loadsFromFolder reports whether an inline script loads code that its interpreter
// would look for in the working folder.
func loadsFromFolder(program, code string) bool {
	const builtIntoNode = "assert buffer child_process crypto events fs fs/promises os path process " +
		"readline stream url util"
	if !strings.ContainsAny(code, `"'`) {
		return false
	}
	loading := regexp.MustCompile(`\b(?:require\w*|import|from|include\w*|load\w*|do|dofile|lib)[\s(]*["']([^"']+)`)
	for _, match := range loading.FindAllStringSubmatch(code, -1) {
		name := match[1]
		installed := listed("ruby perl", program) && !strings.HasPrefix(name, ".") ||
			strings.HasPrefix(name, "node:") || listed(builtIntoNode, name)
		if !installed && !isRooted(name) {
			return true
		}
	}
	return false
}
