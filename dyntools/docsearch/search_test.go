package docsearch

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestResults(t *testing.T) {
	h := newHost(t, Config{Hierarchical: true}, map[string]string{"sub/a.md": "# Birds\n\n## Herons\n\nThey <wait>.\n\n## Owls\n\nThey hoot."})
	results := func(text string) string {
		return regexp.MustCompile(`"score":[0-9][^}]*`).ReplaceAllString(h.call(text, ""), "SCORE")
	}
	h.prepare(false, "completed")
	if got, want := results("heron"), `{"mode":"bm25","results":[{"source":"sub/a.md","headings":["Birds","Herons"],"text":"They <wait>.",SCORE}]}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	h.contains(results("walrus"), `"results":[]`)
	h.contains(h.call("birds", `, "limit": 0`), "failure: Invalid arguments", "limit")
	h.contains(h.call("birds", `, "mode": "semantic"`), "failure: Invalid arguments", "mode")
	if a := h.search("birds", `, "limit": 1`); len(a.Results) != 1 {
		t.Errorf("got %+v", a)
	}

	h.restart(Config{})
	h.contains(results("heron"), `"headings":["Birds","Herons"]`, "built with other settings, and is being rebuilt")
	h.settle()
	h.contains(results("heron"), `{"mode":"bm25","results":[{"source":"sub/a.md","headings":[],"text":"Birds\n\nHerons\n\nThey <wait>.\n\nOwls\n\nThey hoot."`)
}

func TestQueries(t *testing.T) {
	h := newHost(t, Config{}, map[string]string{
		"en.txt": "The servers were restarted near the gate_house.", "hamlet.txt": "To be, or not to be", "who.txt": "WHO",
		"fr.txt": "Un cafe\u0301 à Łódź, Straße, ﬁn, Tiếng Việt, re\u00adgister", "ru.txt": "Новые документы хранятся в ЁЛКЕ",
		"zh.txt": "我们使用Kubernetes部署数据库。猫", "ja.txt": "データベースの設定", "ko.txt": "데이터베이스를 설정", "hi.txt": "किताब", "el.txt": "ΟΔΌΣ",
	})
	h.prepare(false, "completed")
	manyWords := "gate"
	for i := range 600 {
		manyWords += fmt.Sprint(" w", i)
	}
	for text, want := range map[string]string{
		"how is a server restarting?": "en.txt", "gate": "en.txt", "to be or not to be": "hamlet.txt", "WHO restarted": "who.txt en.txt",
		"café": "fr.txt", "CAFE": "fr.txt", "lodz": "fr.txt", "strasse": "fr.txt", "fin": "fr.txt", "tieng": "fr.txt", "register": "fr.txt",
		"документ": "ru.txt", "новый": "ru.txt", "елка": "ru.txt", "οδος": "el.txt", "किताब": "hi.txt", "कुतुब": "",
		"数据库": "zh.txt", "如何部署": "zh.txt", "猫": "zh.txt", "ｋｕｂｅｒｎｅｔｅｓ": "zh.txt", "库数": "", "ﾃﾞｰﾀ": "ja.txt", "데이터베이스": "ko.txt",

		`"gate`: "en.txt", "gate AND walrus": "en.txt", "-gate": "en.txt", "headings:gate": "en.txt", "NEAR(": "en.txt", "gat*": "",
		"^{gate}+'\x00;--": "en.txt", `"`: "", " ": "", "🙂": "", "\u0301": "", "ـً": "",
		strings.Repeat("gate ", 2000): "en.txt", strings.Repeat("g", 10_000): "", manyWords: "en.txt",
	} {
		h.finds(text, want)
	}
}

func TestSearchStartsTheFirstJob(t *testing.T) {
	h := newHost(t, Config{}, map[string]string{"a.txt": "heron", "other/b.txt": "heron"})
	first := func(want string) {
		t.Helper()
		if said := h.call("heron", ""); !strings.Contains(said, "not ready yet") { // as on a slow machine
			h.contains(said, "built for this search")
		}
		h.settle()
		h.finds("heron", want)
	}
	first("a.txt other/b.txt")
	h.restart(Config{Source: "docs/other"})
	first("b.txt")

	h.restart(Config{Source: "absent"})
	h.prepare(false, "failed")
	h.contains(h.call("heron", ""), "failure: ", "absent does not exist")
}

func TestNothingFoundIsExplained(t *testing.T) {
	h := newHost(t, Config{}, nil)
	h.prepare(false, "completed")
	h.contains(h.call("heron", ""), `"note":"The index has no documents.`)
	h.write("a.txt", "heron")
	h.prepare(false, "completed")
	h.contains(h.call("???", ""), `"note":"The query has no letters`)
	h.contains(h.call("walrus", ""), `{"mode":"bm25","results":[]}`)
}

func TestNamesAreSearched(t *testing.T) {
	h := newHost(t, Config{Hierarchical: true}, map[string]string{
		"kettle/manual.md": "# Parts\nlid\n# Care\nrinse", "Crème brûlée_torch.md": "# Parts\nnozzle\n# Care\nrinse",
		"empty kettle.md": "", "a.md": "other", "b.md": "other", "c.md": "other",
	})
	h.prepare(false, "completed")
	for text, want := range map[string]string{
		"kettles": "lid", "creme": "nozzle", "md": "", "rinse the kettle": "rinse rinse", "torch lid": "lid nozzle",
	} {
		var got []string
		for _, r := range h.search(text, "").Results {
			got = append(got, r.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
	h.finds("rinse the kettle", "kettle/manual.md Crème brûlée_torch.md")
	h.finds("rinse the torch", "Crème brûlée_torch.md kettle/manual.md")
	h.check(os.Rename(h.path("kettle"), h.path("urn")))
	h.prepare(false, "1 removed")
	h.finds("kettle", "")
	h.finds("urn", "urn/manual.md")
}
