package docsearch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUpdate(t *testing.T) {
	h := newHost(t, Config{Hierarchical: true}, map[string]string{
		"shrinks.md": "# A\nheron\n# B\nibis", "goes.md": "crane", "touched.md": "swan", "breaks.json": `"owl"`, "mended.json": "{",
		"logo.png": "walrus", ".git/a.md": "walrus", ".env.txt": "walrus", "~$lock.txt": "walrus", "node_modules/a.md": "walrus",
	})
	h.prepare(false, `completed: The index has 4 documents: 4 new or changed, 0 unchanged, 0 removed. Left out 1 file of another format. Could not read 1 file: "mended.json" (line 1`)
	h.finds("walrus", "")
	before, err := os.Stat(h.stored("index.db"))
	h.check(err)
	h.prepare(false, "0 new or changed, 4 unchanged", "mended.json")
	if after, _ := os.Stat(h.stored("index.db")); !os.SameFile(before, after) {
		t.Error("the index was written, though nothing changed")
	}

	for name, content := range map[string]string{"shrinks.md": "# A\nheron", "touched.md": "swan", "breaks.json": `"owl`, "mended.json": `"lark"`} {
		h.write(name, content)
	}
	h.check(os.Remove(h.path("goes.md")))
	h.prepare(false, "2 new or changed, 1 unchanged, 1 removed", `1 file: "breaks.json"`)
	h.finds("ibis crane owl", "")
	h.finds("lark swan heron", "touched.md mended.json shrinks.md")
	h.prepare(true, "3 new or changed, 0 unchanged")

	h.check(os.RemoveAll(h.path("")))
	h.prepare(true, "failed", "does not exist")
	h.finds("lark", "mended.json")
	h.write("shrinks.md", "# A\nheron")
	h.prepare(false, "0 new or changed, 1 unchanged, 2 removed")
}

// Scores depend on counts over the whole index, so they show any trace of a passage
// that was dropped.
func TestUpdatesEqualARebuild(t *testing.T) {
	h := newHost(t, Config{Hierarchical: true, PassageSize: 100}, nil)
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields("heron ibis Café 数据库 документы \n\n#_ swan owl lark a b c d e f g h i j k l m n o p q")
	scores := func() map[string]float64 {
		found := map[string]float64{}
		for _, r := range h.search("heron cafe 数据 документ 3 7", `, "limit": 200`).Results {
			found[fmt.Sprint(r.Source, r.Headings, r.Text)] = r.Score
		}
		return found
	}
	for range 6 {
		for range 8 {
			name, text := fmt.Sprint(random.IntN(12), ".md"), ""
			for range random.IntN(60) {
				text += strings.Replace(words[random.IntN(len(words))], "#_", "\n\n# owl\n", 1) + " "
			}
			if h.write(name, text); random.IntN(4) == 0 {
				h.check(os.Remove(h.path(name)))
			}
		}
		h.prepare(false, "completed")
	}
	updated := scores()
	if h.prepare(true, "completed"); len(updated) < 5 || !maps.Equal(updated, scores()) {
		t.Errorf("updated: %v\nrebuilt: %v", updated, scores())
	}
}

func TestDamagedIndexIsMadeAnew(t *testing.T) {
	h := newHost(t, Config{}, map[string]string{"a.txt": "heron"})
	h.prepare(false, "completed")
	for _, content := range []string{"", strings.Repeat("garbage ", 1000)} {
		index := h.stored("index.db")
		h.check(os.WriteFile(index, []byte(content), 0o600))
		h.check(os.WriteFile(filepath.Join(filepath.Dir(index), "draft.db"), []byte(content), 0o600))
		h.prepare(false, "1 new or changed")
		h.finds("heron", "a.txt")
	}
}

func TestLinks(t *testing.T) {
	h := newHost(t, Config{}, map[string]string{"sub/a.txt": "heron", "../private/b.txt": "walrus"})
	for link, target := range map[string]string{
		"near.txt": "sub/a.txt", "whole.txt": h.path("sub/a.txt"), "sub/loop": "..", "broken.txt": "absent",
		"out.txt": "../private/b.txt", "door": h.path("../private"), "../alias": "docs",
	} {
		if err := os.Symlink(target, h.path(link)); err != nil {
			t.Skip(err)
		}
	}
	h.restart(Config{Source: "alias"})
	h.prepare(false, "3 files", `"broken.txt" (it is a broken link)`, `"door/" (it is a link that leads outside`, `"out.txt" (it is a link that leads outside`)
	h.finds("heron walrus", "near.txt sub/a.txt whole.txt")
}

func TestFileLimit(t *testing.T) {
	h := newHost(t, Config{MaxFileSize: 5}, map[string]string{"a.txt": "heron", "b.txt": "herons"})
	h.prepare(false, "1 new", `"b.txt" (it is larger than 5 B, the limit that max_file_size sets)`)
	h.restart(Config{})
	h.prepare(false, "1 new or changed, 1 unchanged")
}

func TestOneFileByAddress(t *testing.T) {
	h := newHost(t, Config{}, map[string]string{"a b.txt": "caf\xe9", "a.exe": "MZ"})
	address := func(name string) string {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(h.path(name)), "/")}).String()
	}
	h.restart(Config{Source: address("a b.txt")})
	h.prepare(false, "not UTF-8")
	h.restart(Config{Source: address("a b.txt"), Encoding: "latin1"})
	h.prepare(false, "1 new")
	h.finds("café", "a b.txt")
	h.restart(Config{Source: address("a.exe")})
	h.prepare(false, "failed", "not a zip, a tar.gz or a document")
}

func TestSourcesOfOneNameKeepTheirIndexes(t *testing.T) {
	h := newHost(t, Config{}, nil)
	use := func(source int, want string) {
		t.Helper()
		h.restart(Config{Source: fmt.Sprint("docs/", source)})
		h.prepare(false, want)
	}
	for source := range keptSources {
		h.write(fmt.Sprintf("%d/%d.txt", source, source), "heron")
		use(source, "1 new")
	}
	use(99, "does not exist")
	use(0, "1 unchanged")
	h.finds("heron", "0.txt")

	h.write("50/a.txt", "heron")
	use(50, "1 new")
	use(0, "1 unchanged")
	use(2, "1 unchanged")
	use(1, "1 new")
}
