package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes empty files, and folders for the names that end in a slash.
func tree(t *testing.T, names ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, name := range names {
		check(t, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700))
		if !strings.HasSuffix(name, "/") {
			check(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
		}
	}
	return root
}

func TestFindProject(t *testing.T) {
	const file = config.ProjectFile
	root := tree(t, file, "loose/below/", "loose/"+file,
		"repo/.git/HEAD", "repo/"+file, "repo/a/b/", "repo/part/"+file, "repo/part/c/",
		"repo/submodule/.git", "repo/submodule/d/", "bare/.git/HEAD", "bare/e/", "repo/sandboxed/.git/")
	check(t, os.Symlink(root+"/repo/a", root+"/link"))
	for folder, want := range map[string]string{
		"repo": "repo", "repo/a/b": "repo", "link/b": "repo", "repo/sandboxed": "repo",
		"repo/part/c": "repo/part", "loose": "loose",
		"repo/submodule/d": "", "bare/e": "", "loose/below": "", "missing": "",
	} {
		if want != "" {
			want = filepath.Join(root, want, file)
		}
		if got := FindProject(filepath.Join(root, folder)); got != want {
			t.Errorf("from %s: got %q, want %q", folder, got, want)
		}
	}
}

func content(path, text string, scripts map[string]string) Content {
	return Content{Files: []config.File{{Path: path, Text: []byte(text)}}, Scripts: scripts}
}

func TestRecordIsFoundThroughLinks(t *testing.T) {
	root := tree(t, "real/tools.toml", "other/tools.toml")
	store := Beside(root + "/state/state.db")
	linked := root + "/link/tools.toml"
	check(t, os.Symlink(root+"/real", root+"/link"))
	put := Record{Content: content(linked, "\xff", map[string]string{"/\xfe": "1"}), Binding: true}
	check(t, store.Put(linked, put))
	check(t, os.Remove(root+"/link"))
	check(t, os.Symlink(root+"/other", root+"/link"))
	for _, path := range []string{linked, root + "/real/tools.toml"} {
		got, err := store.Get(path)
		if err != nil || got == nil || !got.Binding || !got.Same(put.Content) {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
}

func TestLinkInThePlaceOfATrustedFileLeadsToItsRecord(t *testing.T) {
	for replaced, target := range map[string]string{"/real/conf/tools.toml": "../../other/tools.toml", "/real/conf": "../other"} {
		root := tree(t, "real/conf/tools.toml", "other/tools.toml")
		store := Beside(root + "/state.db")
		check(t, store.Put(root+"/real/conf/tools.toml", Record{Binding: true}))
		check(t, os.Symlink("real", root+"/link"))
		check(t, os.Symlink("link/conf/tools.toml", root+"/config.toml"))
		check(t, os.RemoveAll(root+replaced))
		check(t, os.Symlink(target, root+replaced))
		for _, path := range []string{"/link/conf/tools.toml", "/config.toml"} {
			if got, err := store.Get(root + path); got == nil || err != nil {
				t.Errorf("%s, with a link at %s: got %+v, %v", path, replaced, got, err)
			}
		}
	}
}

// TestStoredRecordOpens holds the file's name and form, which later versions must still read.
func TestStoredRecordOpens(t *testing.T) {
	store := Beside(tree(t, "state.trust/") + "/state.db")
	const text = `{"binding":true,"files":[{"path":"L3AvZg==","text":"YSA9IDE="}],"scripts":[{"path":"L3Avcw==","hash":"ab"}]}`
	check(t, os.WriteFile(store.Folder()+"/b6bd7c305accb18cdfa8509158469802.json", []byte(text), 0o600))
	got, err := store.Get("/p/f")
	if err != nil || got == nil || !got.Binding || !got.Same(content("/p/f", "a = 1", map[string]string{"/p/s": "ab"})) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLinkBorrowsNoProjectsTrust(t *testing.T) {
	root := tree(t, "trusted/"+config.ProjectFile, "clone/")
	store := Beside(root + "/state.db")
	trusted, clone := root+"/trusted/"+config.ProjectFile, root+"/clone/"+config.ProjectFile
	check(t, store.Put(trusted, Record{Content: content(trusted, "", nil), Binding: true}))
	check(t, os.Symlink(trusted, clone))
	if got, err := store.Get(clone); got != nil || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestQuestionShowsWhatHasChanged(t *testing.T) {
	const before = "[tools.a]\nx = 1\n\n[tools.deploy]\n1\n2\n3\n4\napproval = true\n"
	q := Question{
		Path: "/p/f", Project: true, Connections: []string{"github"},
		Before:  content("/p/f", before, map[string]string{"/p/same": "1", "/p/edited": "1", "/p/gone": "1"}),
		Content: content("/p/f", strings.Replace(before, "true", "false", 1), map[string]string{"/p/same": "1", "/p/edited": "2", "/p/gone": "", "/q/new": "1"}),
	}
	q.Before.Files = append(q.Before.Files, config.File{Path: "/p/old.toml"})
	q.Content.Files = append(q.Content.Files, config.File{Path: "/p/team.toml", Text: []byte("one\nA yes covers nothing\n")})
	q.Before.Texts = map[string][]byte{"/p/edited": []byte("[ -f x ]\nold\n")}
	q.Content.Texts = map[string][]byte{"/p/edited": []byte("[ -f x ]\nnew\n")}
	const want = `It uses your connections: github.

"f" has changed:
@ line 6 [tools.deploy]
 2
 3
 4
-approval = true
+approval = false

"team.toml":
+one
+A yes covers nothing

"old.toml" is no longer used.

The script "edited" HAS CHANGED:
@ line 1
 [ -f x ]
-old
+new

The script "gone" is missing or cannot be read.

The script "same" is as it was.

The script "/q/new" is new, and is not shown here. Read it first.
`
	if body := q.Body(); !strings.Contains(body, want) || !strings.Contains(body, "load in turn is not covered") {
		t.Errorf("got:\n%s", body)
	}
}

func TestChangesOfAnEmptyFile(t *testing.T) {
	for _, c := range [][3]string{{"", "a\n", "@ line 1\n+a"}, {"a\n", "", "@ line 1\n-a"}} {
		if got := changes([]byte(c[0]), []byte(c[1]), true); got != c[2] {
			t.Errorf("from %q to %q: got %q", c[0], c[1], got)
		}
	}
}

func TestOnlyScriptsInTheFolderAreShown(t *testing.T) {
	root := tree(t, "private", "repo/own.sh", "repo/stale.sh")
	check(t, os.Symlink(root+"/private", root+"/repo/link.sh"))
	const empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	texts := readTexts(root+"/repo", map[string]string{
		root + "/repo/own.sh": empty, root + "/repo/link.sh": empty, root + "/private": empty, root + "/repo/stale.sh": "ab",
	})
	if _, has := texts[root+"/repo/own.sh"]; !has || len(texts) != 1 {
		t.Errorf("got %q", texts)
	}
}
