//go:build unix

package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func TestSixProcessesOnOneNewFile(t *testing.T) {
	t.Parallel()
	for range 5 {
		dir := newWorkspace(t, "")
		var clients []client
		for range 6 {
			clients = append(clients, serve(t, dir))
		}
		for i, c := range clients {
			c.call(fmt.Sprint("c", i), "t", "effect")
		}
		for _, c := range clients {
			c.expect(`{"result":{"success":true}}`)
			c.finish()
			if log := c.Stderr(); log != "" {
				t.Errorf("it logged %s", log)
			}
		}
		if effects := effectsIn(t, dir); len(effects) != 6 {
			t.Errorf("the effects are %v", effects)
		}
	}
}

// Two processes race for each call that a third left, in every pairing of the
// ways to take one over.
func TestRacingTakers(t *testing.T) {
	t.Parallel()
	const calls = 32
	dir := newWorkspace(t, "")
	dead := serve(t, dir)
	var names, questions []string
	for i := range calls {
		names = append(names, fmt.Sprintf("c%02d", i))
		dead.call(names[i], names[i], "deploy")
		questions = append(questions, dead.expect(`{"params":{"id":"?ID"}}`)["ID"])
	}
	dead.Close()
	for _, question := range questions {
		answer := exec.Command(sidecar.Binary(t), "answer", question)
		answer.Env = environment(dir)
		check(t, answer.Run())
	}

	takers := []client{serve(t, dir), serve(t, dir)}
	for _, c := range takers {
		c.send("up", "initialize", nil)
		c.expect(`{"id":"up"}`)
	}
	for i, name := range names {
		takers[i%2].takeOver(i%4, name, questions[i])
		takers[1-i%2].takeOver(i/4%4, name, questions[i])
	}
	delivered := map[string]bool{}
	for _, c := range takers {
		// A retry that comes after the delivery is a new call. It needs an approval
		// of its own, and is detached at the end of stdin.
		asked := map[string]bool{}
		for _, m := range c.rest() {
			if retry, err := match(`{"method":"interaction/requested","params":{"callId":"retry","threadId":"?NAME"}}`, m.Line); err == nil {
				asked[encode(retry["NAME"])] = true
			}
			if m.Error != nil && m.Kind() != "busy" && (m.Kind() != "detached" || !asked[string(m.ID)]) {
				t.Errorf("unexpected error: %s", m.Line)
			}
			if outcome := regexp.MustCompile(`"did (c\d+)"`).FindStringSubmatch(m.Line); outcome != nil {
				delivered[outcome[1]] = true
			}
		}
	}
	if effects := slices.Sorted(slices.Values(effectsIn(t, dir))); !slices.Equal(effects, names) || len(delivered) != calls {
		t.Errorf("%d of %d outcomes were delivered, and the effects are %v", len(delivered), calls, effects)
	}
}

func (c client) takeOver(way int, name, question string) {
	switch way {
	case 0:
		c.call(name, name, "deploy")
	case 1:
		c.send(name, "thread/declare", object{"threadId": name})
	case 2:
		c.send(name, "interaction/resolve", object{"id": question, "action": "submit"})
	default:
		c.send(name, "item/tool/call", callParams(name, "next", "retry", "deploy", object{"name": name}))
	}
}

func TestReadOnlyFolder(t *testing.T) {
	t.Parallel()
	dir := newWorkspace(t, "")
	folder := filepath.Join(dir, "state")
	check(t, os.Mkdir(folder, 0o555))
	cmd := exec.Command(sidecar.Binary(t), "serve")
	cmd.Env = environment(dir)
	if os.Getuid() == 0 {
		dropRoot(t, cmd, dir)
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !regexp.MustCompile(`state\.db.*permission denied`).Match(out) {
		t.Errorf("got %v: %s", err, out)
	}
	if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}

// dropRoot has cmd run as a user whom permissions bind, from a copy in dir.
func dropRoot(t *testing.T, cmd *exec.Cmd, dir string) {
	const nobody = 65534
	binary, err := os.ReadFile(cmd.Path)
	check(t, err)
	cmd.Path = filepath.Join(dir, "toolsidecar")
	check(t, writeExecutable(cmd.Path, binary))
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	check(t, os.Chmod(dir, 0o755))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}
