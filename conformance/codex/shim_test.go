//go:build unix

package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shim writes a shim, and returns its path.
func (r *rig) shim() string {
	r.t.Helper()
	r.run("toolsidecar", "shim", "shim")
	return r.path("shim/codex")
}

// inRepository makes the workspace pass Codex's check for a Git repository.
func (r *rig) inRepository() *rig {
	r.check(os.Mkdir(r.path("work/.git"), 0o700))
	r.write("work/.git/HEAD", "ref: refs/heads/main\n")
	return r
}

func (m mode) shell(callID, command string) object {
	return m.call(callID, "exec_command", fmt.Sprintf(`{"cmd":%q,"login":false}`, command))
}

func TestSDKCallsAToolThroughTheShim(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		sdk := must(filepath.Abs("../peers/node_modules/@openai/codex-sdk/dist/index.js"))
		config := r.inRepository().read("codex/config.toml")
		r.write("codex/config.toml", strings.Replace(config, "wire_api", "requires_openai_auth = true\nwire_api", 1))
		const signIn = `{"OPENAI_API_KEY": "also-made-up"}`
		r.write("codex/auth.json", signIn)
		source := must(filepath.Abs("testdata/sdk.mjs"))
		program := r.start(r.command(t.Context(), "node", source, sdk, r.shim(), r.work))

		q := r.model.next()
		contains(t, "the request", q.body, `"required":["folder"]`, `"effort":"high"`)
		contains(t, "the headers", fmt.Sprint(q.header), "Bearer made-up", "Originator:[codex_sdk_ts]")
		q = r.model.then(q, r.mode.call("where", "where", "{}"))
		contains(t, "the result", q.output("where"), "in <"+r.work+">")
		q.reply(say(`{"folder":"work"}`))

		// The second turn is a cold resume, and the config's sandbox is read-only.
		q = r.model.then(r.model.next(), r.mode.shell("write", "echo written > file"))
		q = r.model.then(q, r.mode.call("greet", "greet", `{"name":"SDK"}`))
		contains(t, "the results", q.outputs(), "in <"+r.work+">", "hello, SDK")
		q.reply(say("Done."))

		program.wantExit(0, `{"folder":"work"}`+"\nDone.\n")
		contains(t, "the agent's file", r.read("work/file"), "written")
		if r.read("codex/auth.json") != signIn {
			t.Error("the stored sign-in was changed")
		}
	})
}

func TestShimServesOneProxyToAnAppServerClient(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"as the IDE": {"codex", "-c", "features.code_mode_host=true", "app-server", "--analytics-default-enabled"},
		"proxied":    {"toolsidecar", "proxy", "--", "codex", "app-server"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain)
			path := "PATH=" + filepath.Dir(r.shim()) + ":" + r.path("bin") + ":" + os.Getenv("PATH")
			c := r.connect(nil, "env", append([]string{path}, command...)...)
			contains(t, "the result", c.use(c.newThread(), "greet", `{"name":"IDE"}`), "hello, IDE")
			servers := slices.DeleteFunc(c.family(), func(p process) bool {
				return filepath.Base(p.command) != "toolsidecar" || p.id == c.cmd.Process.Pid
			})
			for _, p := range servers {
				if args := r.run("ps", "-o", "args=", "-p", fmt.Sprint(p.id)); strings.Contains(args, "app-server") {
					t.Errorf("there is a second proxy: %s", args)
				}
			}
			c.quit()
		})
	}
}
