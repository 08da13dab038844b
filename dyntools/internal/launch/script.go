package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// CheckScript says why the system could not run a text file. env is as for
// [Program]. It has nothing to say of a binary, or of a file that it cannot read.
func CheckScript(path string, env map[string]string) error {
	head := readHead(path)
	line, _, _ := strings.Cut(head, "\n")
	interpreter, marked := strings.CutPrefix(line, "#!")
	switch {
	case head == "" || runtime.GOOS == "windows":
	case charset.HasMark([]byte(head)):
		return fmt.Errorf("the script %q starts with a byte order mark (BOM), where #! must be; "+
			"save it as UTF-8 without one", path)
	case !marked && !strings.ContainsRune(head, 0):
		return fmt.Errorf("the script %q must start with a #! line, such as #!/bin/sh", path)
	case marked && strings.HasSuffix(line, "\r"):
		return fmt.Errorf("the #! line of %q ends in CRLF; save the script with LF line endings", path)
	case marked:
		if name := missing(strings.Fields(interpreter), env); name != "" {
			return fmt.Errorf("the interpreter %q in the #! line of %q does not exist", name, path)
		}
	}
	return nil
}

// missing returns the program of a #! line that cannot be found, if any.
func missing(words []string, env map[string]string) string {
	if len(words) == 0 {
		return ""
	}
	if _, err := os.Stat(words[0]); err != nil {
		return words[0]
	}
	if filepath.Base(words[0]) == "env" && len(words) > 1 && !strings.HasPrefix(words[1], "-") {
		if _, err := Program(words[1], "", env); err != nil {
			return words[1]
		}
	}
	return ""
}

func readHead(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close() //nolint:errcheck // only read
	head, _ := io.ReadAll(io.LimitReader(file, 512))
	return string(head)
}
