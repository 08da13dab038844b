package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// blocks returns a page's fenced blocks of one language.
func blocks(t *testing.T, page, language string) (found []string) {
	text, err := os.ReadFile(filepath.Join("..", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

// TestDocumentedCommands runs a page's console blocks in one shell, and requires
// the output that they show. "..." stands for any text within a line.
func TestDocumentedCommands(t *testing.T) {
	for _, page := range []string{"README.md", "examples/README.md"} {
		t.Run(page, func(t *testing.T) {
			var script, want strings.Builder
			for line := range strings.Lines(strings.Join(blocks(t, page, "console"), "")) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					script.WriteString(command)
				} else {
					want.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*"))
				}
			}
			home := t.TempDir()
			shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
			shell.Dir = ".."
			shell.Env = append(shell.Environ(), "GOBIN="+home, "TMPDIR="+home, "TOOLSIDECAR_CONFIG=", "TOOLSIDECAR_STATE="+filepath.Join(home, "state.db"),
				"PATH="+strings.Join([]string{home, filepath.Dir(sidecar.Binary(t)), os.Getenv("PATH")}, string(os.PathListSeparator)))
			got, err := shell.CombinedOutput()
			if err != nil || !regexp.MustCompile("^"+want.String()+"$").Match(got) {
				t.Fatalf("error %v, output:\n%s\nwant:\n%s", err, got, &want)
			}
		})
	}
}

func TestReadmeShowsTheExampleConfig(t *testing.T) {
	config, err := os.ReadFile("../examples/toolsidecar.toml")
	for _, block := range blocks(t, "README.md", "toml") {
		if !strings.Contains(string(config), block) {
			t.Errorf("the example config (%v) lacks:\n%s", err, block)
		}
	}
}
