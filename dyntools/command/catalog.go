package command

// This file describes the command-line syntax of well-known programs, so that a command can be
// checked for arguments that would be run as code. Programs are keyed by programName.

import (
	"path"
	"strings"
)

const (
	// textPrograms take the name of another program as mere text, as in grep ssh log.
	textPrograms = `echo printf cat ls wc head tail grep egrep rg which whereis type man test [ cp mv rm mkdir
		git gh systemctl journalctl service pgrep pkill apt apt-get brew pip
		rsync ansible ansible-playbook helm nmap ufw fail2ban-client`
	// namingOptions take a name, such as mysql or ssh, that is no program to start.
	namingOptions = `--name --container --service --image --network --host --user --db --database --type --kind
		--engine --driver --dialect --backend --adapter --format --protocol --transport --method --mode`
	// containerPrograms run a command in another file system.
	containerPrograms = "docker docker-compose podman nerdctl kubectl oc lxc incus chroot nsenter multipass wsl"
)

func syntaxOf(name string) (syntax, bool) {
	for _, find := range []func(string) (syntax, bool){
		interpreterSyntax, scriptRunnerSyntax, launcherSyntax, packageRunnerSyntax, shellClientSyntax, databaseSyntax,
	} {
		s, known := find(name)
		if known {
			return s, true
		}
	}
	return syntax{}, false
}

// syntaxOfProgram is [syntaxOf] for a program's word or file. A user's own script may
// have a plain word for its name, as ./eval or tools/watch do, and is then unknown.
func syntaxOfProgram(program string) (syntax, bool) {
	const plainWords = "eval exec command builtin source watch script"
	name := programName(program)
	isInstalled := !strings.Contains(program, "/") || path.IsAbs(program) && strings.HasSuffix(path.Dir(program), "bin")
	if listed(plainWords, name) && !isInstalled {
		return syntax{}, false
	}
	return syntaxOf(name)
}

// isDistinctive reports whether a word can be assumed to name a known program even when it is
// an argument of an unknown one, as psql is in "docker exec box psql". Everyday words, such as
// watch and make, cannot.
func isDistinctive(text string) bool {
	parent := path.Base(path.Dir(text))
	if parent != "." && !strings.HasSuffix(parent, "bin") { // such as /etc/ssh
		return false
	}
	name := programName(text)
	_, isInterpreter := interpreterSyntax(name)
	_, isDatabase := databaseSyntax(name)
	return isInterpreter && name != "cmd" || isDatabase || listed("ssh autossh uv npx tsx ts-node deno bun", name)
}

// interpreterSyntax knows the shells and the interpreters of scripting languages.
func interpreterSyntax(name string) (syntax, bool) {
	s := syntax{operand: file}
	switch name {
	case "sh", "bash", "dash", "zsh", "ash", "ksh", "mksh", "csh", "tcsh":
		s.shell = true
		s.switches = map[string]role{"-c": inline}
		s.options = options{setting: "-o -O --emulate", loaded: "--rcfile --init-file"}
	case "fish":
		s.example = "$argv[1]"
		s.options = options{
			inline:  "-c --command",
			setting: "-C --init-command -d --debug -o --debug-output -f --features -p --profile",
		}
	case "python", "pythonw", "pypy", "py":
		s.final = true
		s.example = "sys.argv[1]"
		s.options = options{inline: "-c", module: "-m", setting: "-W -X --check-hash-based-pycs"}
	case "node", "nodejs":
		s.example = "process.argv[1]"
		s.options = options{
			inline: "-e --eval -p --print -pe",
			module: "--run",
			loaded: "-r --require --import --loader --experimental-loader",
			setting: "-C --conditions --input-type --env-file --env-file-if-exists " +
				"--title --disable-warning --watch-path",
		}
	case "perl":
		s.example = "$ARGV[0]"
		s.options = options{inline: "-e -E", loaded: "-I", glued: "-M -m -i -F -x -C -D -V"}
	case "ruby":
		s.example = "ARGV[0]"
		s.options = options{
			inline:  "-e",
			loaded:  "-I -r",
			setting: "-C -E --encoding --enable --disable",
			glued:   "-i -F -x -W -K",
		}
	case "php":
		s.example = "$argv[1]"
		s.options = options{
			inline:  "-r --run -B --process-begin -R --process-code -E --process-end",
			file:    "-f --file -F --process-file",
			loaded:  "-c --php-ini -z --zend-extension",
			setting: "-d --define",
		}
	case "lua", "luajit":
		s.options = options{setting: "-e", loaded: "-l"}
	case "osascript", "rscript":
		s.options = options{inline: "-e", setting: "-l -s"}
	case "awk", "gawk", "mawk", "nawk":
		s.operand = inline
		s.example = "ARGV[1], or as a variable set with -v"
		s.options = options{
			inline:  "-e --source",
			file:    "-f --file -E --exec",
			loaded:  "-i --include",
			setting: "-l --load -W",
			data:    "-v --assign -F --field-separator",
		}
	case "pwsh", "powershell":
		s.final = true
		s.folded = true
		s.example = "$args[0], in a script given with -File"
		s.options = options{
			opaque: "-command -encodedcommand -ec",
			inline: "-commandwithargs -cwa",
			file:   "-file",
			setting: "-executionpolicy -ep -workingdirectory -wd -windowstyle -inputformat -if -outputformat -of " +
				"-configurationname -configurationfile -settingsfile -custompipename",
		}
		if name == "powershell" {
			s.operand = opaque
		}
	case "cmd":
		s.operand = opaque
		s.example = "JSON on stdin; in place of a batch file, name the program that it starts, " +
			"such as node with its script"
	default:
		return syntax{}, false
	}
	return s, true
}

// scriptRunnerSyntax knows further programs that are given a script.
func scriptRunnerSyntax(name string) (syntax, bool) {
	s := syntax{operand: file, guard: unguarded}
	switch name {
	case ".", "source":
		s.guard = noFreeText
	case "tclsh", "wish", "expect", "julia", "elixir", "groovy", "guile", "racket", "zx":
		s.options = options{inline: "-e --eval -c", file: "-f"}
	case "tsx", "ts-node", "vite-node":
		s.options = options{inline: "-e --eval -p --print", loaded: "-r --require --import --tsconfig -P --project"}
		s.usesProject = true
	case "java":
		s.operand = loaded
		s.wholeWords = true
		s.options = options{file: "-jar", loaded: "-cp -classpath -class-path -p -module-path", data: "-source"}
	case "sed", "gsed", "r":
		s.operand = noValue
		s.options = options{file: "-f --file", data: "-e --expression", glued: "-i"}
	case "jq", "gojq":
		s.operand = noValue
		s.switches = map[string]role{"-f": file, "--from-file": file}
		s.options = options{loaded: "-L"}
	case "make", "gmake", "just", "rake":
		s.operand = noValue
		s.options = options{file: "-f --file --makefile --justfile --rakefile", folder: "-C --directory"}
		s.usesProject = true
	default:
		return syntax{}, false
	}
	return s, true
}

// launcherSyntax knows the programs that run another, with its words as they are.
func launcherSyntax(name string) (syntax, bool) {
	s := syntax{operand: launched}
	switch name {
	case "env":
		s.options = options{
			opaque:  "-S --split-string",
			folder:  "-C --chdir",
			data:    "-u --unset -a --argv0",
			setting: "-P",
		}
	case "sudo", "doas":
		s.options = options{
			folder: "-D --chdir",
			data:   "-u --user -g --group -h --host -p --prompt -C --close-from -R --chroot -T --command-timeout",
		}
	case "timeout", "gtimeout":
		s.options = options{data: "-k --kill-after -s --signal"}
		s.leading = []role{data}
	case "nice":
		s.options = options{data: "-n --adjustment"}
	case "stdbuf":
		s.options = options{data: "-i --input -o --output -e --error"}
	case "time":
		s.options = options{data: "-f --format -o --output"}
	case "nohup", "setsid", "busybox":
	default:
		return lesserLauncherSyntax(name)
	}
	return s, true
}

// lesserLauncherSyntax knows the launchers that are checked less strictly. Their code may hold
// a placeholder, as long as it does not take free text.
func lesserLauncherSyntax(name string) (syntax, bool) {
	s := syntax{operand: launched, guard: noFreeText}
	switch name {
	case "sshpass":
		s.options = options{data: "-p -f -d -P"}
	case "flock":
		s.options = options{commandLine: "-c --command", data: "-w --wait --timeout -E --conflict-exit-code"}
		s.leading = []role{data}
	case "ionice":
		s.options = options{data: "-c --class -n --classdata -p --pid"}
	case "xargs":
		s.options = options{
			data:  "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars",
			glued: "-e -i -l",
		}
	case "exec", "command", "builtin":
		s.options = options{data: "-a -v -V"}
	case "chrt", "taskset":
		s.leading = []role{data}
	case "caffeinate", "chronic", "unbuffer", "firejail", "strace", "torsocks", "proxychains", "xvfb-run":
		s.guard = unguarded
	case "eval":
		s.operand = opaque
	default:
		return syntax{}, false
	}
	return s, true
}

// packageRunnerSyntax knows the programs that run a script or a command within a project.
func packageRunnerSyntax(name string) (syntax, bool) {
	s := syntax{operand: launched, guard: unguarded, usesProject: true, subcommands: "run"}
	switch name {
	case "uv", "uvx":
		s.options = options{
			module: "-m --module",
			folder: "--directory",
			data: "-w --with --with-editable --with-requirements -p --python --project --package --extra --group " +
				"--only-group --no-group --env-file --index --default-index --index-url --from " +
				"--config-file --cache-dir",
		}
	case "npx", "bunx", "npm", "pnpm", "yarn":
		s.subcommands = "exec x dlx"
		s.options = options{commandLine: "-c --call", data: "-p --package --prefix -w --workspace --registry --cache"}
	case "bun", "deno":
		s.operand = loaded
		s.options = options{inline: "-e --eval", loaded: "--preload -c --config --import-map"}
	case "go", "dart":
		s.operand = loaded
		s.wholeWords = true
		s.options = options{data: "-tags -ldflags -gcflags -mod"}
	case "poetry", "pipenv", "pdm", "hatch", "pipx", "pixi", "conda", "mamba", "micromamba":
		s.options = options{data: "-n --name -p --prefix -e --environment --spec"}
	case "bundle":
		s.subcommands = "exec"
	case "cargo", "mvn", "gradle", "dotnet", "task":
		s.operand = noValue
	default:
		return syntax{}, false
	}
	if listed("uvx npx bunx", name) {
		s.subcommands = ""
	}
	return s, true
}

// shellClientSyntax knows the programs that hand words to a shell, here or on another machine.
func shellClientSyntax(name string) (syntax, bool) {
	s := syntax{operand: joined, guard: noFreeText}
	switch name {
	case "ssh", "autossh", "slogin", "rsh", "dbclient":
		s.leading = []role{address}
		s.options = options{
			sshSetting: "-o",
			loaded:     "-F -I",
			address:    "-J -l -p -W",
			data:       "-B -b -c -D -E -e -i -L -m -O -P -Q -R -S -w",
		}
		if name == "autossh" {
			s.options[data] += " -M"
		}
	case "plink":
		s.leading = []role{address}
		s.wholeWords = true
		s.options = options{setting: "-proxycmd -m", address: "-l -P", data: "-i -pw -pwfile -hostkey -load -L -R -D"}
	case "scp", "sftp":
		s.operand = noValue
		s.options = options{
			sshSetting: "-o",
			loaded:     "-F",
			setting:    "-S -D",
			address:    "-J",
			data:       "-c -i -l -P -X -b -B",
		}
	case "gcloud", "vagrant":
		s.subcommands = "ssh"
		s.operand = noValue
		s.afterDashes = joined
		s.options = options{commandLine: "-c --command"}
	case "minikube":
		s.subcommands = "ssh"
		s.options = options{data: "-n --node -p --profile"}
	case "adb":
		s.subcommands = "shell exec-out"
		s.options = options{data: "-e"}
	case "watch":
		s.switches = map[string]role{"-x": launched, "--exec": launched}
		s.options = options{data: "-n --interval -q --equexit", glued: "-d"}
	case "pdsh", "clush", "pssh", "parallel-ssh":
		s.options = options{data: "-w -x -g -l -f -t -u -h -H -p"}
	case "sg": // ast-grep has this name too, and takes paths after "--"
		s.operand = noValue
		s.options = options{commandLine: "-c"}
	case "su", "runuser", "script":
		s.operand = noValue
		s.afterDashes = launched
		s.options = options{
			commandLine: "-c --command --session-command",
			setting:     "-s --shell",
			data:        "-u --user -g -G -w",
		}
	default:
		return syntax{}, false
	}
	return s, true
}

// databaseSyntax knows the database clients.
func databaseSyntax(name string) (syntax, bool) {
	s := syntax{guard: noFreeText}
	switch name {
	case "sqlite", "duckdb", "sqlcipher":
		s.leading = []role{data}
		s.operand = statement
		s.wholeWords = true
		s.options = options{
			statement: "-cmd -c -s",
			file:      "-init -f",
			data:      "-separator -newline -nullvalue -vfs -mmap -maxsize -nonce -escape -key -storage-version",
		}
	case "psql", "usql":
		s.options = options{
			statement:   "-c --command",
			file:        "-f --file",
			destination: "-o --output",
			data:        "-d --dbname -h --host -p --port -U --username -v --set --variable -F -R -P --pset -T -L",
		}
	case "mysql", "mariadb", "mysqlsh", "mycli", "litecli", "cqlsh", "cockroach", "trino", "presto",
		"hive", "beeline", "spark-sql":
		s.options = options{
			statement: "-e --execute --init-command --init-command-add",
			glued:     "-p",
			data:      "-u --user -h --host -P --port -D --database -S --socket",
		}
	case "clickhouse", "clickhouse-client", "clickhouse-local", "snowsql", "sqlcmd", "impala-shell", "dolt":
		s.options = options{statement: "-q -Q --query", data: "-h --host -u --user -d --database -S -U -P -v"}
	case "mongosh", "mongo":
		s.options = options{statement: "--eval", file: "-f --file", data: "-u --username -p --password --host --port"}
	case "mysqldump", "mariadb-dump":
		s.options = options{statement: "-w --where", glued: "-p", data: "-u -h -P -S -r"}
	case "redis-cli", "valkey-cli":
		s.subcommands = "eval EVAL"
		s.leading = []role{statement}
	case "bq", "sqlite-utils":
		s.subcommands = "query"
		s.operand = statement
		if name == "sqlite-utils" {
			s.leading = []role{data}
		}
	case "osqueryi", "cypher-shell":
		s.operand = statement
		s.options = options{data: "-a --address -u --username -p --password -d --database -P --param"}
	case "influx":
		s.wholeWords = true
		s.options = options{statement: "-execute"}
	default:
		return syntax{}, false
	}
	return s, true
}
