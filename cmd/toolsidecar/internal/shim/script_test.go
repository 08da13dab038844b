package shim

import (
	"strings"
	"testing"
)

// The shell script is run by testdata/script/shim.txtar of the command.
func TestBatchFileKeepsItsWords(t *testing.T) {
	name, script, err := scriptFor("windows", []string{`C:\a b\toolsidecar.exe`, `--state=C:\%TEMP% & x\`})
	const want = `"C:\a b\toolsidecar.exe" "--state=C:\%%TEMP%% & x\\" %*`
	marked := strings.Contains(script[:min(len(script), markWithin)], mark)
	if err != nil || name != "codex.cmd" || !strings.Contains(script, want) || !marked {
		t.Errorf("got %s, %v:\n%s", name, err, script)
	}
	if _, _, err := scriptFor("windows", []string{`--agent=a" & b`}); err == nil {
		t.Error("a quote was taken")
	}
}
