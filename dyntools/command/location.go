package command

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	sh "mvdan.cc/sh/v3/syntax"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// location says where the code of a command comes from. A script beside the config is
// preferred to one in the workspace, because the agent can write to the workspace.
type location struct {
	// words are the command's, with each script beside the config named in full.
	words []string
	// own are the scripts that are taken from beside the config.
	own []string
	// others are the other scripts, as the command names them from its working folder.
	others []string
	// candidates are all the files beyond own that may be run.
	candidates []candidate
	// variables must be added to the command's environment.
	variables []string
	// usesFolder says that the command finds code by its working folder, in a way
	// that no path can replace.
	usesFolder bool
}

// locator finds the location of one command.
type locator struct {
	location
	dir     string // the config's folder
	resolve func(program string) string
	// pinned are files that count as lying beside the config, even if they are gone.
	pinned []string
	// exclusive takes every script from beside the config, whether it is there or not.
	exclusive bool
	// guesses counts an argument of an unknown program among the candidates, if it is named like a script.
	guesses bool
	// folder is where the command has moved to by now, as with cd.
	folder string
}

func (l *locator) locate(words []word) location {
	replacements := l.replacements(words, func(s scope) error { return s.readCommand(expandFlags(words)) })
	for i, w := range words {
		replacement, replaced := replacements[i]
		if !replaced {
			replacement = []string{w.text}
		}
		l.words = append(l.words, replacement...)
	}
	return l.location
}

// replacements returns what must be passed in place of some words, by their index.
func (l *locator) replacements(words []word, read func(scope) error) map[int][]string {
	var sources []source
	// A placeholder that would be run is refused when the call is filled in.
	_ = read(scope{
		resolve: l.resolveUnknown,
		report:  func(s source) { sources = append(sources, s) },
		lenient: true,
	})
	replacements := map[int][]string{}
	for _, s := range sources {
		i := s.word.index
		if s.role == project {
			l.usesFolder = true
			continue
		}
		_, replaced := replacements[i]
		if replaced || words[i].flag != "" {
			continue
		}
		before := words[i].text[:s.word.offset]
		text := l.relocate(s)
		switch {
		case text == s.word.text:
		case s.role != module:
			replacements[i] = []string{before + text}
		case before != "": // a module has become code, so its option must change too
			replacements[i] = asPythonCode(s.program, before, text)
		default:
			replacements[i-1] = asPythonCode(s.program, words[i-1].text, "")
			replacements[i] = []string{text}
		}
	}
	return replacements
}

// resolve returns the file that a program's word leads to, through PATH, Windows's
// PATHEXT and links. It returns the word if there is none.
func (c Config) resolve(program string) string {
	path, err := launch.Program(program, c.Dir, c.Env)
	if err != nil {
		return program
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || isBatchFile(path) {
		return path
	}
	return target
}

// resolveUnknown resolves a program to its file only if its name is not in the catalog. A
// known program keeps its syntax even if a batch file starts it, as with npx on Windows.
func (l *locator) resolveUnknown(program string) string {
	_, known := syntaxOfProgram(program)
	if known || listed(textPrograms, programName(program)) {
		return program
	}
	return l.resolve(program)
}

// relocate returns what a source's word must be for its code to come from beside the config.
func (l *locator) relocate(s source) string {
	text := s.word.text
	switch {
	case s.role == possible && l.guesses:
		l.guess(s)
		l.suspect(s)
	case s.role == possible:
		if !l.exclusive {
			l.suspect(s)
		}
		return l.relocatePossible(s)
	case s.word.expands: // only the shell will know what it names
		isAwkProgram := s.role == inline && strings.HasSuffix(s.program, "awk")
		namesCode := s.role != folder && s.role != setting && !isAwkProgram
		l.usesFolder = l.usesFolder || namesCode && !isRooted(text)
		if s.role == file && isInHome(text) {
			l.expect(text, s)
		}
	case s.role == folder:
		l.folder = l.inFolder(text)
	case s.role == commandLine, s.role == inline && isShell(s.program):
		return l.relocateScript(text)
	case s.role == inline && isPython(s.program):
		return l.relocateImports(text)
	case s.role == inline:
		l.usesFolder = l.usesFolder || loadsFromFolder(s.program, text)
	case s.role == module && (isPython(s.program) || s.program == "uv"):
		return l.relocateModule(text)
	case s.role == module:
		l.usesFolder = true
	case s.role == loaded && s.program == "ruby" && !strings.ContainsAny(text, "./") && text != "lib":
		// This is an installed library, as in ruby -rjson.
	case s.role == file && text != "-", s.role == loaded:
		return l.relocateFile(s)
	}
	return text
}

func (l *locator) relocateFile(s source) string {
	path := l.inFolder(s.word.text)
	if isRooted(path) {
		l.others = append(l.others, path)
		l.expect(path, s)
		return s.word.text
	}
	path = launch.Within(l.dir, path)
	found := l.find(path, entryPoints(s.program)...)
	if !found && l.exclusive && s.role == file {
		l.own = append(l.own, path)
		found = true
	}
	if found {
		return path
	}
	l.others = append(l.others, l.inFolder(s.word.text))
	l.expect(l.inFolder(s.word.text), s)
	l.usesFolder = true
	return s.word.text
}

// dataExtensions are those of files that no program runs.
const dataExtensions = ".txt .md .log .csv .tsv .json .jsonl .toml .yaml .yml .xml .html .ini .env .lock .db"

// relocatePossible handles an argument of an unknown program in a guardrail. If the word may
// name a script and that file lies beside the config, it returns the file's full path. A data
// file is still read from the workspace.
func (l *locator) relocatePossible(s source) string {
	text := s.word.text
	// A word with no dot or slash is more likely a subcommand than a file.
	mayBeScript := strings.ContainsAny(text, "./") && !listed(dataExtensions, filepath.Ext(text))
	if !l.exclusive || !mayBeScript || s.word.expands || isRooted(l.inFolder(text)) {
		return text
	}
	path := launch.Within(l.dir, l.inFolder(text))
	if l.find(path, "") {
		return path
	}
	return text
}

// find reports whether a file exists at path plus one of the suffixes. It adds each such file
// to l.own.
func (l *locator) find(path string, suffixes ...string) (found bool) {
	for _, suffix := range suffixes {
		candidate := path + filepath.FromSlash(suffix)
		info, err := os.Stat(candidate)
		isPinned := slices.Contains(l.pinned, candidate) || slices.Contains(l.pinned, filepath.Clean(candidate))
		if err == nil && !info.IsDir() || isPinned {
			l.own = append(l.own, candidate)
			found = true
		}
	}
	return found
}

// inFolder returns a path as seen from the folder in which the command started.
func (l *locator) inFolder(path string) string {
	if l.folder == "" || isRooted(path) {
		return path
	}
	return launch.Within(l.folder, path)
}

// isRooted reports whether a path means the same in every working folder.
func isRooted(path string) bool {
	return filepath.IsAbs(path) || strings.HasPrefix(path, "/") ||
		strings.HasPrefix(path, "~") || strings.HasPrefix(path, "${HOME}")
}

// edit replaces a span of a script.
type edit struct {
	span
	text string
}

// relocateScript returns a shell script with the scripts that it runs named in full.
func (l *locator) relocateScript(script string) string {
	parsed, err := parseShell(script)
	if err != nil {
		l.usesFolder = true
		return script
	}
	edits := l.editStatements(parsed.Stmts)
	// Edits are applied from the end, so that the offsets of the others stay valid.
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(b.end, a.end))
	})
	for _, e := range edits {
		script = script[:e.start] + e.text + script[e.end:]
	}
	return script
}

// editStatements returns the edits for the statements that one shell process runs. A cd among
// them has no effect outside that process.
func (l *locator) editStatements(statements []*sh.Stmt) []edit {
	outer := l.folder
	defer func() { l.folder = outer }()
	var edits []edit
	for _, statement := range statements {
		sh.Walk(statement, func(node sh.Node) bool {
			switch node := node.(type) {
			case *sh.Subshell:
				edits = append(edits, l.editStatements(node.Stmts)...)
				return false
			case *sh.CmdSubst:
				edits = append(edits, l.editStatements(node.Stmts)...)
				return false
			case *sh.Assign:
				l.noteAssignment(node)
			case *sh.CallExpr:
				edits = append(edits, l.editCommand(node)...)
			}
			return true
		})
	}
	return edits
}

func (l *locator) noteAssignment(assignment *sh.Assign) {
	if assignment.Name != nil && assignment.Value != nil {
		value, _ := unquote(assignment.Value.Parts, unquoted)
		l.usesFolder = l.usesFolder || searchesFolder(assignment.Name.Value+"="+value)
	}
}

func (l *locator) editCommand(command *sh.CallExpr) []edit {
	var words []word
	for i, argument := range command.Args {
		text, expands := unquote(argument.Parts, unquoted)
		w := literalWord(text, i)
		w.expands = expands
		words = append(words, w)
	}
	if len(words) > 1 && listed("cd pushd", words[0].text) {
		target := words[len(words)-1]
		if !target.expands || isRooted(target.text) {
			l.folder = l.inFolder(target.text)
		}
		return nil
	}
	outerFolder := l.folder
	outerVariables := l.variables
	l.variables = nil
	replacements := l.replacements(words, func(s scope) error { return s.readLaunched(words) })
	edits := l.confineVariables(command, words)
	l.folder = outerFolder
	l.variables = append(l.variables, outerVariables...)

	for i, texts := range replacements {
		for j, text := range texts {
			texts[j] = unquoted.quote(text)
		}
		argument := command.Args[i]
		edits = append(edits, edit{span{argument.Pos().Offset(), argument.End().Offset()}, strings.Join(texts, " ")})
	}
	return edits
}

// confineVariables returns an edit that sets l.variables for just this Python command of a
// shell script. If they were set for the whole script, any other Python in it would no longer
// find the modules beside its own script.
func (l *locator) confineVariables(command *sh.CallExpr, words []word) []edit {
	i := slices.IndexFunc(words, func(w word) bool {
		name := programName(w.text)
		return isPython(name) || name == "uv"
	})
	if i < 0 || len(l.variables) == 0 {
		return nil
	}
	start := command.Args[i].Pos().Offset()
	prefix := "env " + strings.Join(l.variables, " ") + " "
	l.variables = nil
	return []edit{{span{start, start}, prefix}}
}
