package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree makes files, given as path and text, in a new folder, and returns that.
func tree(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		save(t, filepath.Join(dir, file[0]), file[1])
	}
	return dir
}

// save writes a file that may be run.
func save(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}

// within prints a value with its paths relative to dir, and with slashes.
func within(dir string, value any) string {
	return filepath.ToSlash(strings.ReplaceAll(fmt.Sprint(value), dir+string(filepath.Separator), ""))
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func mustRead(t *testing.T, from Source) *Config {
	t.Helper()
	c, err := Read(from)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func promptNamed(name string) string {
	return fmt.Sprintf("[tools.%s]\ntype = 'prompt'\ntemplate = 'x'\n", name)
}

func pathsOf(files []File) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

func TestIncludedFilesAreJoined(t *testing.T) {
	dir := tree(t,
		"c.toml", `include = ["team/team.toml", "shared.toml"]
builtins = ["echo"]
limits.depth = 9
[[notify]]
command = ["true"]
[tools.mine]
type = "command"
command = ["true"]
connection = "key"`,
		"team/team.toml", `include = ["../shared.toml"]
builtins = ["ask_user"]
declared_tools_limit = "10kB"
limits.line = 100
connections.key = { type = "api_key", env = "KEY", from_command = ["./key.sh"] }
notify = [{ command = ["./tell.sh"] }]
tools.run = { type = "command", command = ["./run.sh"], input_schema = "in.json" }
tools.docs = { type = "vectorstore", source = "docs" }`,
		"team/in.json", `{"type":"object"}`,
		"shared.toml", promptNamed("shared"))
	c := mustLoad(t, filepath.Join(dir, "c.toml"))
	files := c.Files()
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	for _, c := range []*Config{c, mustRead(t, Source{Path: c.Path, Saved: files})} {
		expect(t, c.Names(), "[ask_user connections_create_handoff connections_list docs echo mine oauth_start run shared]")
		expect(t, within(dir, pathsOf(c.Files())), "[c.toml team/team.toml shared.toml team/in.json]")
		expect(t, within(dir, c.ScriptPaths()), "[team/key.sh team/run.sh team/tell.sh]")
		expect(t, within(dir, c.searches[0].LocalPath()), "team/docs")
		options := c.Runtime("")
		expect(t, within(dir, options.Guarded), "[c.toml team/team.toml shared.toml]")
		expect(t, []int{options.DeclaredToolsLimit, len(options.Notify), c.Limits().Depth, c.Limits().Line}, "[10000 2 9 100]")
	}
}

func TestFaultsOfIncludesNameTheirPlaces(t *testing.T) {
	const (
		top   = "include = ['a.toml']\n"
		twice = ": it is defined twice; the first is at c.toml:2"
		key   = "connections.k.type = 'api_key'"
	)
	for _, c := range []struct{ main, included, want string }{
		{top + promptNamed("t"), "\n\n" + promptNamed("t"), "a.toml:3: tools.t" + twice},
		{top + "work_limit = 1", "work_limit = 1", "a.toml:1: work_limit" + twice},
		{top + "limits.line = 1", "[limits]\ndepth = 1\nline = 1", "a.toml:3: limits.line" + twice},
		{top + key, key, "a.toml:1: connections.k" + twice},
		{top + "builtins = ['echo']", "builtins = ['echo']",
			`a.toml:1: builtins[0]: builtins has a tool named "echo" already; the first is at c.toml:2`},
		{top + promptNamed("a-b"), promptNamed("a_b"), `a.toml:1: tools.a_b: "a-b" and "a_b" are one name in Codex's ` +
			"code mode, where - and a leading digit become _; the first is at c.toml:2"},
		{top, "include = ['c.toml']", "a.toml:1: include[0]: the files include each other: c.toml includes a.toml includes c.toml"},
		{top, "include = ['./a.toml']", "a.toml:1: include[0]: the files include each other: a.toml includes a.toml"},
		{top, "\ninclude = ['gone.toml']", "a.toml:2: include[0]: cannot read gone.toml: "},
		{top, "include = ['']", "a.toml:1: include[0]: it names no file"},
		{top, "include = 'b.toml'", `a.toml:1: include: must be a list of files such as ["team.toml"]`},
		{top + promptNamed("t"), "tools = 3", "a.toml:1: tools: must be a table, not 3"},
		{top, promptNamed("t") + "aprovl = true", `a.toml:4: tools.t.aprovl: unknown key; did you mean "approval"?`},
		{top, "\n[tools", "a.toml:2: not valid TOML"},
		{top + "notify = [{ command = ['x'] }]", "[[notify]]\non = 'x'\ncommand = ['x']", "a.toml:2: notify[0].on: unknown topic"},
		{promptNamed("t") + top, "", "c.toml:4: tools.t.include: it belongs at the top of the file, before any [table]"},
	} {
		dir := tree(t, "c.toml", c.main, "a.toml", c.included)
		_, err := Load(filepath.Join(dir, "c.toml"))
		if _, placed := errors.AsType[*Error](err); !placed || !strings.HasPrefix(within(dir, err), c.want) {
			t.Errorf("got  %v\nwant %s", within(dir, err), c.want)
		}
	}
}

func TestFailedReadNamesTheFilesThatMayMendIt(t *testing.T) {
	dir := tree(t, "c.toml", "include = ['a.toml']", "a.toml", head+"input_schema = 'gone.json'")
	_, err := Load(filepath.Join(dir, "c.toml"))
	expect(t, within(dir, FilesOf(fmt.Errorf("reload: %w", err))), "[c.toml a.toml gone.json]")
	_, err = Load(filepath.Join(dir, "none.toml"))
	expect(t, within(dir, FilesOf(err)), "[none.toml]")
}

func TestSavedConfigReadsNothingElse(t *testing.T) {
	dir := tree(t, "c.toml", "", "a.toml", "")
	path := filepath.Join(dir, "c.toml")
	if _, err := Read(Source{Path: path, Saved: []File{{path, []byte("include = ['a.toml']")}}}); err == nil {
		t.Error("a file that was not saved is read")
	}
}

func TestIncludesAreBounded(t *testing.T) {
	read := func(count int, text string) error {
		files := newFileSet([]File{})
		dir := t.TempDir()
		for i := range count + 1 {
			files.given[filepath.Join(dir, fmt.Sprint(i))] = fmt.Appendf(nil, "include = ['%d']\n%s", i+1, text)
		}
		files.given[filepath.Join(dir, fmt.Sprint(count))] = nil
		files.size = maxTotalBytes - 10_000
		_, err := read(Source{Path: filepath.Join(dir, "0")}, files)
		return err
	}
	expect(t, read(maxIncludes, ""), "<nil>")
	if err := read(maxIncludes+1, ""); !strings.HasSuffix(fmt.Sprint(err), "may include at most 100 files") {
		t.Error(err)
	}
	if err := read(3, strings.Repeat("#", 4000)); !errors.As(err, new(*Error)) || !strings.HasSuffix(err.Error(), "64 MiB together") {
		t.Error(err)
	}
}
