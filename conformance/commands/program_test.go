//go:build unix

package commands

import (
	"os"
	"path/filepath"
	"testing"
)

// A link stands in for Windows, where PATHEXT leads from npm to npm.cmd.
func TestTheResolvedProgramIsJudged(t *testing.T) {
	m := newMachine(t)
	bin := filepath.Join(m.home, "bin")
	m.path = bin + ":" + m.path
	m.write(bin, "npm.cmd", "#!/bin/sh\necho \"$@\"\n")
	m.must(os.Symlink("npm.cmd", filepath.Join(bin, "npm")))
	m.must(os.Symlink("/bin/sh", filepath.Join(bin, "runner")))

	for _, command := range []string{`["npm", "view", "{v}"]`, `["env", "npm", "view", "{v}"]`} {
		m.configure(command, `args.v.type = "string"`)
		m.contains(m.expect(0, "check"), "npm.cmd")
		m.fails(arguments{"v": "a & b"}, "npm.cmd")
	}

	m.configure(`["npm", "run", "{v}"]`, `args.v.enum = ["test", "lint"]`)
	m.succeeds(arguments{"v": "lint"}, "run lint")

	m.configure(`["runner", "-c", "echo {v}"]`, `args.v.type = "string"`)
	m.fails(arguments{"v": "a"}, "the inline script")
}
