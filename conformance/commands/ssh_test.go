//go:build unix

package commands

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// awkward is a value that every layer of quoting must leave as it is.
const awkward = "a b; echo ran $(echo ran) `echo ran` \"$HOME\" it's \\' * !! #\n~ é"

// withServer returns a machine whose ssh reaches a real sshd under the name box,
// given the option that is returned. ssh starts that server on a pipe, so it has no port.
func withServer(t *testing.T) (m *machine, option string) {
	m = newMachine(t)
	m.need("ssh")
	server := m.need("/usr/sbin/sshd")
	if os.Getuid() == 0 {
		m.must(os.MkdirAll("/run/sshd", 0o755)) // as root, sshd does not start without it
	}
	folder := filepath.Dir(m.home)
	key := filepath.Join(folder, "key")
	m.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	m.write(folder, "sshd_config", fmt.Sprintf(`
		HostKey %[1]s/key
		AuthorizedKeysFile %[1]s/key.pub
		SetEnv HOME=%[1]s
		StrictModes no
		PermitUserRC no
		`, folder))
	m.write(folder, "ssh_config", fmt.Sprintf(`
		ProxyCommand %[2]s -i -f %[1]s/sshd_config
		IdentityFile %[1]s/key
		IdentitiesOnly yes
		IdentityAgent none
		KexAlgorithms curve25519-sha256
		StrictHostKeyChecking no
		UserKnownHostsFile /dev/null
		GlobalKnownHostsFile /dev/null
		BatchMode yes
		LogLevel ERROR
		`, folder, server))
	return m, "-F" + filepath.Join(folder, "ssh_config")
}

// configureSSH is configure, with the option in place of each -F.
func (m *machine) configureSSH(option, command string, keys ...string) {
	m.configure(strings.ReplaceAll(command, "-F", option), keys...)
}

func TestValuesReachTheRemoteProgramUnchanged(t *testing.T) {
	for name, command := range map[string]string{
		"plain":          `["ssh", "-F", "box", "printf", "%s", "{v}"]`,
		"options":        `["ssh", "-F", "-qp", "22", "-o", "BatchMode=yes", "box", "-T", "--", "printf", "%s", "{v}"]`,
		"full path":      `["/usr/bin/ssh", "-F", "--", "box", "printf", "%s", "{v}"]`,
		"wrappers":       `["env", "A=b", "timeout", "60", "nice", "ssh", "-F", "box", "printf", "%s", "{v}"]`,
		"own wrapper":    `["./wrap.sh", "ssh", "-F", "box", "printf", "%s", "{v}"]`,
		"link":           `["./remote", "-F", "box", "printf", "%s", "{v}"]`,
		"one word":       `["ssh", "-F", "box", "cd / && printf %s {v} | cat"]`,
		"single quotes":  `["ssh", "-F", "box", "printf %s '{v}'"]`,
		"double quotes":  `["ssh", "-F", "box", "printf", "%s", '"{v}"']`,
		"substitution":   `["ssh", "-F", "box", 'printf %s "$(printf %s {v})"']`,
		"variable":       `["ssh", "-F", "box", "V={v}", "printenv", "V"]`,
		"remote sh":      `["ssh", "-F", "box", "sh", "-c", "'printf %s \"$1\"'", "sh", "{v}"]`,
		"two hops":       `["ssh", "-F", "box", "ssh", "-F", "box", "printf", "%s", "{v}"]`,
		"two hops, text": `["ssh", "-F", "box", "ssh -F box 'printf %s \"{v}\"'"]`,
		"flock":          `["flock", "lock", "-c", "printf %s {v}"]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, option := withServer(t)
			if name == "flock" {
				m.need("flock")
			}
			m.write(m.home, "wrap.sh", "#!/bin/sh\nexec \"$@\"\n")
			m.must(os.Symlink(m.need("ssh"), filepath.Join(m.home, "remote")))
			m.configureSSH(option, command, `args.v.type = "string"`)
			m.succeeds(arguments{"v": awkward}, awkward)
		})
	}
}

func TestRemoteListsFlagsAndAbsentWords(t *testing.T) {
	m, option := withServer(t)
	m.configureSSH(option, `["ssh", "-F", "{port}", "{host}", "printf", "'<%s>'", "{tag}", "{list}", "--n={n}"]`,
		`args.port = { type = "integer", optional = true, flag = "-p" }`,
		`args.host = { type = "string", optional = true }`,
		`args.tag = { type = "string", optional = true, flag = "--tag" }`,
		`args.list = { type = "array", default = [] }`,
		`args.n = { type = "integer", optional = true }`)
	m.succeeds(arguments{"port": 22, "host": "box", "tag": "a;b", "list": []string{"c d", "", "*"}, "n": 1},
		"<--tag><a;b><c d><><*><--n=1>")
	m.succeeds(arguments{"host": "box"}, "<>")
	m.fails(arguments{"list": []string{"a"}}, "host: ")
	m.fails(arguments{"host": "box;ls"}, "host: ")
	m.fails(arguments{"host": "-V"}, "host: ")

	// With no command, the remote shell would run the JSON on its stdin.
	m.configureSSH(option, `["ssh", "-F", "box", "ls {path}"]`, `args.path = { type = "string", optional = true }`)
	m.fails(arguments{}, "path: ")
	m.fails(arguments{"path": "-l"}, `start a word with "-"`)
}

func TestAWholeRemoteCommandIsCode(t *testing.T) {
	m, option := withServer(t)
	m.configureSSH(option, `["ssh", "-F", "box", "{code}"]`, `args.code.type = "string"`)
	m.succeeds(arguments{"code": "echo a | tr a b; echo $((1 + 2))"}, "b\n3")
}

func TestWhatQuotingCannotMakeSafeIsAFault(t *testing.T) {
	m := newMachine(t)
	for command, want := range map[string]string{
		`["ssh", "-o", "ProxyCommand={v}", "box", "ls"]`:       "an option of ssh",
		`["ssh", "box", "sh", "-c", "ls {v}"]`:                 "the inline script of sh",
		`["ssh", "box", "sudo sh -c 'ls {v}'"]`:                "the inline script of sh",
		`["ssh", "box", "cd /srv && {v} -l"]`:                  "the program's word",
		`["ssh", "box", "cat <<END\n{v}\nEND"]`:                "cannot be quoted",
		`["ssh", "box", "sqlite3 db \"select * from t_{v}\""]`: "a statement of sqlite3",
	} {
		m.configure(command, `args.v.type = "string"`)
		m.contains(m.expect(2, "check"), want)
	}
}
