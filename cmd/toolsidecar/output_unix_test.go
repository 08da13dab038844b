//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

const outputConfig = `limits.output = 100
[tools.long]
type = "command"
command = ["sh", "-c", 'seq 100; printf "\033[31mred\033[0m\r\033]0;title\007\302\233last\n"']
`

func TestOutputIsExactInAPipeAndPlainOnATerminal(t *testing.T) {
	b := newBench(t)
	b.must(os.WriteFile(filepath.Join(b.dir, "c.toml"), []byte(outputConfig), 0o600))
	id := regexp.MustCompile(`out_\w+`).FindString(b.says("is cut", "call", "long"))
	b.must(os.WriteFile(filepath.Join(b.dir, "c.toml"), []byte("broken ["), 0o600))
	b.says("\n50\n51\n", "output", id, "--follow")
	b.says("100\n\x1b[31mred\x1b[0m\r\x1b]0;title\a\u009blast\n", "output", id)
	b.onTerminal("output", id).expect("100\r\nred\r\n\\u009blast\r\n").exits(0)
	b.onTerminal("output", id, "--agent", "other").expect("there is no output").exits(1)
}
