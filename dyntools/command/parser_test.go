package command

import (
	"encoding/json"
	"strings"
	"testing"
)

// Here x is free text, n is a number and opt is an optional number.
const kindsSchema = `{"required":["x","n"],"properties":{
	"x":{"type":"string"}, "n":{"type":"integer"}, "opt":{"type":"integer"}, "dash":{"type":"string"}}}`

// withKinds splits a command at each "|".
func withKinds(command string) Config {
	return Config{
		Command:     strings.Split(command, "|"),
		InputSchema: json.RawMessage(kindsSchema),
		AllowDash:   []string{"dash"},
	}
}

// passed returns the words of a call with "|" between them, or its fault.
func passed(config Config, arguments string) string {
	t, err := newTemplate(config)
	if err != nil {
		return "fault: " + err.Error()
	}
	words, err := t.expand(t.locate(), json.RawMessage(arguments))
	if err != nil {
		return "refusal: " + err.Error()
	}
	return strings.Join(words, "|")
}

func TestWhatIsQuoted(t *testing.T) {
	for command, want := range map[string]string{
		"sshpass|-e|sudo|-u|me|ssh.exe|-p{n}|box|ls|{x}": "sshpass|-e|sudo|-u|me|ssh.exe|-p1|box|ls|'a b'",
		"ssh|-i|{x}|box|head|-n{n}|~/*.log|>|{x}":        "ssh|-i|a b|box|head|-n1|~/*.log|>|'a b'",
		"ssh|box|for f in|{x}|; do echo $(({n})); done":  "ssh|box|for f in|'a b'|; do echo $((1)); done",
		"ssh|box|export A={x}; awk 'NR=={n}' f":          "ssh|box|export A='a b'; awk 'NR==1' f",
		"ssh|a|ssh|b|{x}":                                "ssh|a|ssh|b|'a b'",
		"ssh|box|sqlite3|db|{x}":                         "ssh|box|sqlite3|db|'a b'",
		"docker|exec|c|ssh|box|ls|{x}":                   "docker|exec|c|ssh|box|ls|'a b'",
		"autossh|-M|0|box|ls|{x}":                        "autossh|-M|0|box|ls|'a b'",
		"gcloud|compute|ssh|{x}|--zone|{x}|--|ls|{x}":    "gcloud|compute|ssh|a b|--zone|a b|--|ls|'a b'",
		"gcloud|compute|ssh|vm|--command=ls {x}":         "gcloud|compute|ssh|vm|--command=ls 'a b'",
		"adb|-s|{x}|shell|ls|{x}":                        "adb|-s|a b|shell|ls|'a b'",
		"su|-|me|-c|ls {x}":                              "su|-|me|-c|ls 'a b'",
		"/usr/bin/watch|ls|{x}":                          "/usr/bin/watch|ls|'a b'",
		"sg|docker|-c|ls {x}":                            "sg|docker|-c|ls 'a b'",
		"watch|-n|1|ls|{x}":                              "watch|-n|1|ls|'a b'",
		"uv|run|--with|{x}|ssh|box|ls|{x}":               "uv|run|--with|a b|ssh|box|ls|'a b'",
	} {
		if got := passed(withKinds(command), `{"x":"a b","n":1}`); got != want {
			t.Errorf("%s\n got %s\nwant %s", command, got, want)
		}
	}
}

func TestWhatStaysAsItIs(t *testing.T) {
	for _, command := range []string{
		"ssh|box|{x}", "ssh|-o|ConnectTimeout={n}|box|--|{x}", "su|-c|{x}", "watch|-x|ls|{x}", "flock|lock|ls|{x}",
		"echo|ssh|box|ls|{x}", "journalctl|-u|ssh|-o|{x}", "find|/etc/ssh|-type|f|-name|a|ls|{x}",
		"gh|run|watch|a|{x}", "./deploy|--via|ssh|--host|{x}|--as|{x}|--note|{x}", "gcloud|storage|ls|--|a|{x}",
		"npx|{x}", "npm|install|{x}", "sqlite3|data/{x}.db|{x};", "sqlite3|-separator|<{x}>|db|select {n}",
		"duckdb|db|-c|{x}", "psql|-c{x}|db_{x}", "psql|--command={x}", "psql|-v|name={x}|-f|{x}.sql",
		"mysql|-u{x}|-p{x}|--ssl-ca={x}|-Be|select {n}|db_{x}", "redis-cli|set|key:{x}|{x}",
		"redis-cli|eval|return 1|1|key:{x}", "make|-f|{x}|{x}", "rsync|-e|ssh|-a|{x}|box:/srv/{x}",
		"ansible|all|-c|ssh|-l|{x}", "docker|run|--name|mysql|-e|MYSQL_DATABASE={x}|mysql:8",
		"./backup|--engine|sqlite|{x}|out/{x}.bak", "sg|run|-p|{x}|--|{x}", "./eval|{x}", "tools/watch|add|{x}",
	} {
		want := strings.NewReplacer("{x}", "a b", "{n}", "1").Replace(command)
		if got := passed(withKinds(command), `{"x":"a b","n":1}`); got != want {
			t.Errorf("%s\n got %s", command, got)
		}
	}
}

func TestFreeTextThatWouldRunIsAFault(t *testing.T) {
	for want, commands := range map[string][]string{
		"is free text in a statement": {
			"sqlite3|db|select 1|select '{x}'", "sqlite3|db|--cmd|.shell {x}", "sqlite3|db|-json|explain {x}",
			"sqlite3|db|{x} {x}", "duckdb|-s|select {x}", "psql|-cselect {x}", "psql|db|--command=select {x}",
			"psql|--comm|select {x}", "sudo|-u|postgres|psql|-tAc|select {x}", "mysql|-Nse|select {x}",
			"mariadb|--init_command=set {x}", "mysql|-eselect {x}", "kubectl|exec|db|--|/usr/bin/psql|-c|select {x}",
			`su|postgres|-c|psql -c "select {x}"`, "mongosh|--eval|find({x})", "clickhouse|client|--query|select {x}",
			"sqlcmd|-Q|select {x}", "influx|--execute=select {x}", "redis-cli|EVAL|f({x})",
			"beeline|-e|select {x}", "dolt|sql|-q|select {x}", "osqueryi|--json|select {x}", "cypher-shell|match {x}",
		},
		"an option of": {
			"ssh|-o|{x}|box", "ssh|-oproxycommand nc {x}|box", "ssh|box|-o|LocalCommand={x}", "ssh|-F|{x}|box",
			"ssh|-{x}|box", "scp|-o|ProxyCommand={x}|a|b", "psql|-{x}",
		},
		`put "--" before it`: {"ssh|{dash}|ls", "ssh|box|{dash}"},
		"the program's word": {"ssh|box|{x}|-l", "ssh|box|sudo|{x}", "ssh|box|ls $({x})", "sshpass|-e|{x}"},
		"the inline script": {
			"ssh|box|eval|{x}", "ssh|box|python3 -c 'print({x})'", "ssh|box|awk|/{x}/", "xargs|sh|-c|{x}",
		},
		"cannot be quoted": {
			"ssh|box|echo `ls {x}`", "ssh|box|echo ${x}", "ssh|box|echo $A{x}", `ssh|box|echo \{x}`,
			"ssh|box|echo $'{x}'", "ssh|box|echo ${A:-{x}}", "ssh|box|echo $(({x}))", "ssh|box|ls # {x}",
			"ssh|box|echo '{x}", "ssh|box|[[ 1 -eq {x} ]]", "ssh|box|cat <<E\n$(ls {x})\nE", "ssh|box|ls >&{x}",
			"ssh|box|declare -i a={x}",
		},
	} {
		for _, command := range commands {
			got := passed(withKinds(command), `{}`)
			if !strings.HasPrefix(got, "fault: ") || !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %q", command, got, want)
			}
		}
	}
}

func TestCallsThatWouldRunSomethingElseFail(t *testing.T) {
	for command, want := range map[string]string{
		"ssh|-p|{opt}|box|ls":            `args.opt.flag = "-p"`,
		"ssh|box|head -n|{opt}|file":     `args.opt.flag = "-n"`,
		"ssh|box|ls|>|{opt}|x":           "opt: give it exactly one value",
		"ssh|box|echo '{opt}|{x}'":       "opt: give it exactly one value",
		"su|--command=sleep {opt}":       "opt: give it exactly one value",
		"psql|--command=select {opt}":    "opt: give it exactly one value",
		"sqlite3|{opt}|select 1":         "opt: give it exactly one value",
		"ssh|me@{x}|ls":                  "x: the value cannot hold '|'",
		"ssh|-J|{x}|-o|User={x}|box|ls":  "x: the value cannot hold '|'",
		"psql|--output={x}|-c|select 1;": "x: the value cannot hold '|'",
	} {
		got := passed(withKinds(command), `{"x":"|ls"}`)
		if !strings.HasPrefix(got, "refusal: ") || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", command, got, want)
		}
	}
}

func TestWindowsBatchFilesAreJudgedAsCmd(t *testing.T) {
	files := map[string]string{
		"npm":     `C:\Program Files\nodejs\npm.cmd`,
		"./build": `C:\tools\build.BAT`,
		"python":  `C:\pyenv\shims\python.bat. `,
		"git":     `C:\Git\cmd\git.exe`,
	}
	windows := scope{resolve: func(program string) string { return files[program] }}
	for command, refused := range map[string]bool{
		"npm|install|{x}": true, "npm|--tag={x}": true, "./build|{x}": true, "python|tool.py|{x}": true,
		"env|npm|{x}": true, "npm|test": false, "npm|test|{n}": false, "git|log|{x}": false,
		"ssh|box|npm|install|{x}": false,
	} {
		tmpl, err := newTemplate(withKinds(command))
		if err != nil {
			t.Fatal(err)
		}
		err = windows.readCommand(tmpl.split(tmpl.config.Command))
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), `(which is C:\`) {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestCheckWordsWarns(t *testing.T) {
	for command, want := range map[string]string{
		`ssh|box|sh|-c|echo "$1"|sh|{x}`:   "second pair of quotes",
		`ssh|box|sh|-c|'echo "$1"'|sh|{x}`: "",
		"ssh|box|ls|>|log":                 "",
		"ssh|-p|{opt}|box":                 "args.opt.flag",
		"tar|--exclude|{opt}|--x={opt}|a":  "args.opt.flag",
		"ls|-l|{opt}|-a|{x}":               "",
		"head|-n{n}|{opt}|{x}":             "",
		"ls|{dash}":                        `did you mean "--all"`,
	} {
		config := withKinds(command)
		if strings.Contains(command, "{dash}") {
			config.Flags = map[string]string{"dash": "all"}
		}
		err := config.CheckWords()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}
