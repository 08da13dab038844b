package command

import (
	"path"
	"slices"
	"strings"
)

// role says what an interpreter does with an option's value, or with a word.
type role int

const (
	noValue role = iota
	inline       // runs it as code
	file         // runs the file that it names
	module       // runs the module that it names
	setting      // may load code by it
	glued        // as setting, but it is the rest of the option's word, if any
	data         // only reads it
	opaque       // makes code of all the words that follow
)

// syntax is how an interpreter, or a launcher of other programs, reads its words.
type syntax struct {
	// options lists the options of each role, with spaces between them. Any other
	// is taken to have no value.
	options map[role]string
	// operand is the role of the first operand when no option gave a script.
	operand role
	// final says that no option is read after one that gave a script.
	final bool
	// launcher says that its operands, after the first skip, are a command.
	launcher bool
	skip     int
	// shell says that -c makes the operand inline, and that options may start with "+".
	shell bool
	// folded says that options are whole words in any case, and may be cut short.
	folded bool
	// example shows how to hand it an argument as data.
	example string
}

// programName reduces /usr/bin/python3.12 and Python.exe alike to python.
func programName(program string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(program, `\`, "/")))
	if extension := path.Ext(name); extension == ".bat" || extension == ".cmd" {
		return "cmd" // Windows hands a batch file's words to cmd as code
	}
	name = strings.TrimSuffix(name, ".exe")
	if i := strings.IndexAny(name, "0123456789"); i > 0 && strings.Trim(name[i:], "0123456789.t") == "" {
		return strings.TrimSuffix(name[:i], "-")
	}
	return name
}

// syntaxOf knows the common interpreters and launchers.
func syntaxOf(program string) (syntax, bool) {
	name := programName(program)
	if s := interpreterSyntax(name); s.operand != noValue {
		return s, true
	}
	return launcherSyntax(name)
}

func interpreterSyntax(name string) syntax {
	type options = map[role]string
	switch name {
	case "sh", "bash", "dash", "zsh", "ash", "ksh", "mksh", "csh", "tcsh":
		return syntax{operand: file, shell: true, options: options{setting: "-o -O --rcfile --init-file --emulate"}}
	case "fish":
		return syntax{operand: file, example: "$argv[1]", options: options{
			inline: "-c --command", setting: "-C --init-command -d --debug -o --debug-output -f --features -p --profile"}}
	case "python", "pythonw", "pypy", "py":
		return syntax{operand: file, final: true, example: "sys.argv[1]", options: options{
			inline: "-c", module: "-m", setting: "-W -X --check-hash-based-pycs"}}
	case "node", "nodejs":
		return syntax{operand: file, example: "process.argv[1]", options: options{
			inline: "-e --eval -p --print -pe", module: "--run",
			setting: "-r --require --import --loader --experimental-loader -C --conditions --input-type --env-file --env-file-if-exists --title --disable-warning --watch-path"}}
	case "perl":
		return syntax{operand: file, example: "$ARGV[0]", options: options{inline: "-e -E", setting: "-I", glued: "-M -m -i -F -x -C -D -V"}}
	case "ruby":
		return syntax{operand: file, example: "ARGV[0]", options: options{
			inline: "-e", setting: "-I -r -C -E --encoding --enable --disable", glued: "-i -F -x -W -K"}}
	case "php":
		return syntax{operand: file, example: "$argv[1]", options: options{
			inline: "-r --run -B --process-begin -R --process-code -E --process-end", file: "-f --file -F --process-file",
			setting: "-d --define -c --php-ini -z --zend-extension"}}
	case "lua", "luajit":
		return syntax{operand: file, options: options{setting: "-e -l"}}
	case "osascript", "rscript":
		return syntax{operand: file, options: options{inline: "-e", setting: "-l -s"}}
	case "awk", "gawk", "mawk", "nawk":
		return syntax{operand: inline, example: "ARGV[1], or as a variable set with -v", options: options{
			inline: "-e --source", file: "-f --file -E --exec", setting: "-i --include -l --load -W", data: "-v --assign -F --field-separator"}}
	case "pwsh", "powershell":
		s := syntax{operand: file, final: true, folded: true, example: "$args[0], in a script given with -File", options: options{
			opaque: "-command -encodedcommand -ec", inline: "-commandwithargs -cwa", file: "-file",
			setting: "-executionpolicy -ep -workingdirectory -wd -windowstyle -inputformat -if -outputformat -of -configurationname -configurationfile -settingsfile -custompipename"}}
		if name == "powershell" {
			s.operand = opaque
		}
		return s
	case "cmd":
		return syntax{operand: opaque}
	}
	return syntax{}
}

func launcherSyntax(name string) (syntax, bool) {
	s := syntax{launcher: true, options: map[role]string{}}
	switch name {
	case "env":
		s.options = map[role]string{opaque: "-S --split-string", data: "-u --unset -C --chdir -a --argv0", setting: "-P"}
	case "sudo", "doas":
		s.options[data] = "-u --user -g --group -h --host -p --prompt -C --close-from -D --chdir -R --chroot -T --command-timeout"
	case "timeout":
		s.options[data], s.skip = "-k --kill-after -s --signal", 1
	case "nice":
		s.options[data] = "-n --adjustment"
	case "stdbuf":
		s.options[data] = "-i --input -o --output -e --error"
	case "time":
		s.options[data] = "-f --format -o --output"
	case "nohup", "setsid", "busybox":
	default:
		return syntax{}, false
	}
	return s, true
}

func (s syntax) isOption(text string) bool {
	return len(text) > 1 && (text[0] == '-' || s.shell && text[0] == '+') || text == "-" && (s.shell || s.launcher)
}

func (s syntax) roleOf(option string) role {
	for r := inline; r <= opaque; r++ {
		if slices.Contains(strings.Fields(s.options[r]), option) {
			return r
		}
	}
	return noValue
}

// option returns the role of the value of an option's word, and the value if it
// is attached.
func (s syntax) option(text string) (r role, value string, attached bool) {
	if s.folded {
		return s.foldedRole("-" + strings.ToLower(strings.TrimLeft(text, "-"))), "", false
	}
	if name, value, attached := strings.Cut(text, "="); strings.HasPrefix(text, "--") || s.roleOf(text) != noValue {
		r = s.roleOf(name)
		return r, value, attached || r == glued
	}
	for i := 1; i < len(text); i++ { // a cluster, such as -lne
		if r := s.roleOf("-" + text[i:i+1]); r != noValue {
			// A shell takes the value from the next word even in mid-cluster.
			return r, text[i+1:], !s.shell && (r == glued || i+1 < len(text))
		}
	}
	return noValue, "", false
}

func (s syntax) foldedRole(option string) role {
	if r := s.roleOf(option); r != noValue {
		return r
	}
	for _, r := range []role{opaque, file, setting} {
		if strings.Contains(" "+s.options[r], " "+option) {
			return r
		}
	}
	return noValue
}
