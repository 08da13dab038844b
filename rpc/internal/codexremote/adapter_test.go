package codexremote

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// open asks for a thread, of a server that gives each method a fixed result, and returns the client's reply.
// The real Codex is in conformance/codex. This one can give what it was not asked for.
func open(t *testing.T, flags, apiKey string, results map[string]string) string {
	t.Helper()
	job, err := codexargs.Read(strings.Fields("exec --skip-git-repo-check " + flags)).Job()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := PrepareExec(job, apiKey)
	if err != nil {
		t.Fatal(err)
	}
	client, other := net.Pipe()
	a := plan.Adapt(other, io.Discard)
	var running sync.WaitGroup
	defer running.Wait()
	defer a.Close()
	defer client.Close() //nolint:errcheck // Closing a pipe does not fail.
	running.Go(a.Run)
	running.Go(func() {
		for requests := bufio.NewScanner(a); requests.Scan(); {
			f, _ := wire.Decode[serverFrame](requests.Bytes())
			result, expected := results[f.Method]
			if !expected {
				t.Errorf("the server was sent %s", f.Method)
				result = "{}"
			}
			fmt.Fprintf(a, `{"id":%s,"result":%s}`+"\n", f.ID, result)
		}
	})
	fmt.Fprintln(client, `{"id":1,"method":"thread/start","params":{}}`)
	reply, _ := bufio.NewReader(client).ReadString('\n')
	return reply
}

func TestAWiderSandboxIsRefused(t *testing.T) {
	for _, c := range []struct{ flags, given, want string }{
		{"-s read-only", "readOnly", `"result"`},
		{"-s workspace-write", "readOnly", `"result"`},
		{"-s read-only", "workspaceWrite", "read-only was asked for"},
		{"-s workspace-write", "externalSandbox", "workspace-write was asked for"},
		{"-s workspace-write resume " + anyThread, "dangerFullAccess", "workspace-write was asked for"},
		{"-s read-only fork " + anyThread + " hi", "", "read-only was asked for"},
	} {
		thread := fmt.Sprintf(`{"sandbox":{"type":%q}}`, c.given)
		results := map[string]string{"config/read": "{}", methodStart: thread, methodResume: thread, methodFork: thread}
		if reply := open(t, c.flags, "", results); !strings.Contains(reply, c.want) {
			t.Errorf("%s, given %q: %s", c.flags, c.given, reply)
		}
	}
}

func TestAKeyThatWouldBeStoredIsNotSent(t *testing.T) {
	const config = `{"config":{"cli_auth_credentials_store":"file"}}`
	reply := open(t, "", "made-up", map[string]string{"config/read": config})
	if !strings.Contains(reply, "CODEX_API_KEY cannot be used") || strings.Contains(reply, "made-up") {
		t.Error(reply)
	}
}

func TestProfileFaults(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{"broken": "model =", "early": `sqlite_home = "x"`} {
		if err := os.WriteFile(filepath.Join(home, name+".config.toml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	causes := map[string]string{"missing": "missing.config.toml", "broken": "toml:", "early": "set it with -c"}
	for name, cause := range causes {
		if _, err := new(Plan).readProfile(home, name, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", name, err, cause)
		}
	}
}
