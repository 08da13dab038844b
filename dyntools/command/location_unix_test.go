//go:build unix

package command

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// configFolder returns a folder with some scripts and a data file.
func configFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "config")
	for _, name := range []string{"", "a.sh", "a.py", "a.ts", "a.jq", "a.sql", "a.rego", "a.nu", "a.bat", "a.txt"} {
		err := os.MkdirAll(dir, 0o700)
		if err == nil && name != "" {
			err = os.WriteFile(filepath.Join(dir, name), nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestWhichWordsOfAToolNameItsScript(t *testing.T) {
	dir := configFolder(t)
	// DIR/ marks the words that are taken from beside the config.
	for _, want := range []string{
		"uv|run|--with|requests|DIR/a.py|a.txt", "uv|run|python|DIR/a.py", "poetry|run|python3|DIR/a.py",
		"npx|-y|tsx@4|DIR/a.ts", "deno|run|-A|DIR/a.ts", "bun|DIR/a.ts", "jq|-fr|DIR/a.jq|a.txt",
		"psql|--file=DIR/a.sql", "cmd|/c|DIR/a.bat", "flock|lock|-c|sh DIR/a.sh",
		"ssh|-o|ProxyCommand=sh DIR/a.sh|box", "firejail|--quiet|DIR/a.sh", "env|-C|{x}|sh|DIR/a.sh", "wc|a.sh",
		"shellcheck|a.sh", "ssh|box|sh|a.sh", "docker|exec|box|sh|a.sh", "python3|other.py|a.py", "python3|.",
		"sh|-c|cd /srv && ./a.sh", "env|-C|/srv|sh|a.sh", "sh|-c|echo sh a.sh", "python3|-m|pytest|a.py",
		"npx|@scope/tool|a.ts",
	} {
		config := withKinds(strings.ReplaceAll(want, "DIR/", ""))
		config.Dir = dir
		got := strings.ReplaceAll(passed(config, `{"x":"{x}"}`), dir, "DIR")
		if got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}

func TestWhereAGuardrailFindsItsCode(t *testing.T) {
	dir := configFolder(t)
	for want, inConfigFolder := range map[string]bool{
		"sh|DIR/missing.sh|a.sh":                      false,
		"opa|eval|-d|DIR/a.rego|a.txt":                false,
		"nu|--stdin|DIR/a.nu":                         false,
		"./check|python|strict":                       false,
		"grep|-qf|a.txt":                              false,
		"ruby|-rjson|DIR/a.rb":                        false,
		"node|-e|require('fs')":                       false,
		`sh|-c|[ -f "$(jq -r .cwd)" ] && ~/bin/check`: false,
		`sh|-c|PATH=/opt/bin:$PATH awk "/$A/"`:        false,
		"node|-e|require('zod')":                      true,
		"node|--import|tsx|DIR/a.ts":                  true,
		"perl|-Ilib|DIR/a.pl":                         true,
		"npx|@scope/check":                            true,
		"npm|test":                                    true,
		"uv|run|DIR/a.py":                             true,
		"make|check":                                  true,
		"sh|-c|PYTHONPATH=. check":                    true,
		`sh|-c|eval "$(cat a.sh)"`:                    true,
		"fish|-c|if true; ./a.sh; end":                true,
	} {
		g, err := newGuardrail(Config{Dir: dir}, strings.Split(strings.ReplaceAll(want, "DIR/", ""), "|"))
		if err != nil {
			t.Fatal(err)
		}
		located := g.locate()
		got := strings.ReplaceAll(strings.Join(located.words, "|"), dir, "DIR")
		if got != want || located.usesFolder != inConfigFolder {
			t.Errorf("%s: got %s, in the config's folder: %v", want, got, located.usesFolder)
		}
	}
}

// FuzzQuoting holds that a real shell gives a value back as it was, in any quotes.
func FuzzQuoting(f *testing.F) {
	for _, seed := range []string{"", "a", "a b", `'"\`, "$(echo a)`echo a`!", "\n#*~", "a=b,{c,d}"} {
		f.Add(seed)
	}
	tmpl, err := newTemplate(withKinds(`ssh|box|printf %s -{x}|'-{x}'|"-{x}" "$(printf %s -{x}.)"`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if strings.Contains(value, "\x00") || !utf8.ValidString(value) {
			t.Skip()
		}
		arguments, _ := json.Marshal(map[string]string{"x": value})
		words, err := tmpl.expand(tmpl.locate(), arguments)
		if err != nil {
			t.Fatal(err)
		}
		shell := exec.Command("sh", "-c", strings.Join(words[2:], " "))
		shell.Dir = t.TempDir()
		got, err := shell.Output()
		if want := strings.Repeat("-"+value, 4) + "."; err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v", words, got, err)
		}
	})
}
