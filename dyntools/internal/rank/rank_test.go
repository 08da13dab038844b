package rank

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestBest(t *testing.T) {
	tools := [][2]string{
		{"create_issue", "Open a new issue in a repository."},
		{"list_issues", "List the issues of a repository, with the comments of each."},
		{"create_issue_comment", "Add a comment to an issue."},
		{"getHTTPReply", "Fetch a page from GitHub."},
		{"send-mail", "Send a message to a list of people."},
		{"weather", "查询城市的天气"},
		{"zvit", "Скласти Звіт за місяць."},
	}
	var documents []Document
	for _, tool := range tools {
		documents = append(documents, Document{{tool[0], 4}, {tool[1], 1}})
	}
	for query, want := range map[string]string{
		"create issue":           "create_issue create_issue_comment list_issues",
		"commenting":             "create_issue_comment list_issues",
		"LIST":                   "list_issues send-mail",
		"repo":                   "create_issue list_issues",
		"http":                   "getHTTPReply",
		"github":                 "getHTTPReply",
		"天气":                     "weather",
		"звіт":                   "zvit",
		"please send the e-mail": "send-mail list_issues",
		"unheard":                "",
		"?!":                     "",
	} {
		var got []string
		for _, i := range Best(query, documents) {
			got = append(got, tools[i][0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func FuzzBest(f *testing.F) {
	f.Add("getHTTPReply 天气 \xff")
	f.Fuzz(func(t *testing.T, text string) {
		found := Best(text, []Document{{{"", 1}}, {{text, 1}}})
		if len(split(text)) > 0 && !slices.Equal(found, []int{1}) {
			t.Errorf("a text finds %v, want only itself", found)
		}
	})
}

func BenchmarkBestOfAThousand(b *testing.B) {
	var documents []Document
	for i := range 1000 {
		text := strings.Repeat(fmt.Sprintf("Reads the records of the table number %d, newest first. ", i), 4)
		documents = append(documents, Document{{fmt.Sprint("read_table_", i), 4}, {text, 1}})
	}
	for b.Loop() {
		Best("read the records of table 731", documents)
	}
}
