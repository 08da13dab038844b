//go:build unix

package config

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// counter is an MCP server whose two tools say how many calls its process has had. It notes its start as
// the script logged does.
const counter = `basename "$0" >> "$(dirname "$0")/ran"
n=0
while read -r line; do
	id=${line#*\"id\":}
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
	*'"tools/list"'*) reply='"result":{"tools":[{"name":"count"},{"name":"other"}]}' ;;
	*'"tools/call"'*) n=$((n+1)); reply='"result":{"content":[{"type":"text","text":"'$n'"}]}' ;;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no"}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$reply"
done
`

const counterTable = "[tools.s]\ntype = 'mcp'\ncommand = ['sh', './server.sh']\ncwd = '.'\n"

// process is a runtime with the config that it serves.
type process struct {
	t       *testing.T
	rt      *dyntools.Runtime
	config  *Config
	wiring  Wiring
	project atomic.Value // the name of every folder's project
}

func start(t *testing.T, c *Config) *process {
	t.Helper()
	p := &process{t: t, config: c}
	p.project.Store("")
	p.wiring = Wiring{State: filepath.Join(t.TempDir(), "state.db"), Secrets: &dyntools.Secrets{}}
	options := c.Options(p.wiring)
	options.ProjectOf = func(string) string { return p.project.Load().(string) }
	var err error
	if p.rt, err = dyntools.Open(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { expect(t, p.rt.Close(), "<nil>") })
	return p
}

func (p *process) next(text string) *Config {
	p.t.Helper()
	save(p.t, p.config.Path, text)
	c := mustRead(p.t, Source{Path: p.config.Path, Previous: p.config})
	c.CheckScripts(p.config.scriptCheck)
	return c
}

func (p *process) reload(text string) {
	p.t.Helper()
	c := p.next(text)
	if err := c.Apply(p.t.Context(), p.rt, p.wiring); err != nil {
		p.t.Fatal(err)
	}
	p.config = c
}

func (p *process) workIn(folder string) {
	p.t.Helper()
	if _, err := p.rt.Declare(protocol.DeclareParams{ThreadID: "t", Cwd: folder}).Wait(p.t.Context()); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) call(tool string, arguments ...string) string {
	params := protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: rand.Text(), Tool: tool}
	params.Arguments = []byte("{" + strings.Join(arguments, ",") + "}")
	result, err := p.rt.Call(p.t.Context(), params)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(result.Text())
}

func TestServerGoesOnWhileItsToolsSettingsChange(t *testing.T) {
	dir := tree(t, "server.sh", counter, "c.toml", counterTable)
	p := start(t, mustLoad(t, filepath.Join(dir, "c.toml")))
	expect(t, p.call("s_count"), "1")
	p.reload("# A comment.\n" + promptNamed("p") + counterTable)
	expect(t, p.call("s_count"), "2")
	p.reload(counterTable + "tools.count.rules = [{ then = 'deny' }]")
	contains(t, p.call("s_count"), "A rule denied the call")
	expect(t, p.call("s_other"), "3")
	p.reload(counterTable + "exclude = ['other']\nguardrails = [{ on = 'output', redact = '4' }]")
	expect(t, p.call("s_count"), "[redacted]")
	expect(t, len(listed(t, p.rt)), "1")

	p.next(counterTable + "env.A = '1'") // One that is only read changes nothing.
	refused := p.wiring
	refused.Adjust = func(options dyntools.Options) dyntools.Options {
		options.Toolsets = append(options.Toolsets, dyntools.Toolset{})
		return options
	}
	if p.next(counterTable+"rules = [{ then = 'deny' }]").Apply(t.Context(), p.rt, refused) == nil {
		t.Fatal("a toolset with no name is taken")
	}
	expect(t, p.call("s_count"), "5")
	expect(t, takeRuns(dir), "[server.sh]")

	p.reload(counterTable + "env.A = '1'")
	expect(t, p.call("s_count"), "1")
	expect(t, takeRuns(dir), "[server.sh]")
}

func TestReloadsLoseNoCallOfAServer(t *testing.T) {
	dir := tree(t, "server.sh", counter, "c.toml", counterTable)
	p := start(t, mustLoad(t, filepath.Join(dir, "c.toml")))
	var reloading atomic.Bool
	reloading.Store(true)
	var caller sync.WaitGroup
	caller.Go(func() {
		for n := 1; n <= 20 || reloading.Load(); n++ {
			expect(t, p.call("s_count", fmt.Sprintf(`"n":%d`, n)), fmt.Sprint(n))
		}
	})
	for i := range 100 {
		p.reload(fmt.Sprintf("%sdescription = '%d'", counterTable, i))
	}
	reloading.Store(false)
	caller.Wait()
	expect(t, takeRuns(dir), "[server.sh]")
}

func TestUnchangedConnectionKeepsItsKeyAndItsLink(t *testing.T) {
	const (
		top   = "secret_store = 'file'\n"
		key   = "[connections.k]\ntype = 'api_key'\nenv = 'KEY'\nfrom_command = ['./key.sh']\n"
		other = "[connections.other]\ntype = 'api_key'\n"
		user  = counterTable + "connection = 'k'\n"
	)
	dir := tree(t, "server.sh", counter, "key.sh", logged, "c.toml", top+key+user)
	p := start(t, mustLoad(t, filepath.Join(dir, "c.toml")))
	expect(t, p.call("s_count"), "1")
	var link struct{ URL string }
	if err := json.Unmarshal([]byte(p.call("connections_create_handoff", `"connection":"k"`)), &link); err != nil {
		t.Fatal(err)
	}
	status := func() int {
		response, err := http.Get(link.URL)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	for _, more := range []string{other, other + "description = 'Changed.'\n", ""} {
		p.reload(top + key + more + user)
		expect(t, status(), "200")
	}
	project, _, err := readProject(t, p.config, "tools.len = { type = 'command', command = ['sh', '-c', 'echo ${#KEY}'], connection = 'k' }")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, project.Apply(t.Context(), p.rt, p.wiring), "<nil>")
	p.project.Store(project.Path)
	expect(t, p.call("len"), "5")
	expect(t, p.call("s_count"), "2")
	expect(t, takeRuns(dir), "[key.sh server.sh]")

	p.reload(top + key + "header = 'X-Key'\n" + user)
	project = mustRead(t, Source{Path: project.Path, User: p.config, Previous: project})
	expect(t, project.Apply(t.Context(), p.rt, p.wiring), "<nil>")
	expect(t, p.call("s_count"), "1")
	expect(t, p.call("len"), "5")
	expect(t, takeRuns(dir), "[key.sh server.sh]")
	// The link ends once the old tools have been closed. That is done in the background, with no event.
	for end := time.Now().Add(30 * time.Second); status() == http.StatusOK && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	expect(t, status(), "410")
}

func TestInitJobGoesOnAcrossAReload(t *testing.T) {
	var requests atomic.Int32
	asked := make(chan struct{}, 10)
	release := make(chan struct{})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		asked <- struct{}{}
		<-release
		fmt.Fprint(w, "Pears ripen in autumn.")
	}))
	defer source.Close()
	table := fmt.Sprintf("[tools.docs]\ntype = 'vectorstore'\nsource = '%s/a.txt'\n", source.URL)
	p := start(t, mustLoad(t, write(t, table)))
	p.rt.StartInit(protocol.InitParams{Tool: "docs"})
	<-asked
	p.reload(table + promptNamed("p"))
	close(release)
	if _, err := p.rt.AwaitInit().Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	contains(t, p.call("docs", `"query":"pears"`), "ripen in autumn")
	expect(t, requests.Load(), "1")
}

func TestProjectsHaveIndexesOfTheirOwn(t *testing.T) {
	p := start(t, mustRead(t, Source{}))
	paths := map[string]string{}
	for _, season := range []string{"spring", "autumn"} {
		project, _, err := readProject(t, p.config, "tools.docs = { type = 'vectorstore', source = 'docs' }",
			"docs/a.txt", "Pears in "+season)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, project.Apply(t.Context(), p.rt, p.wiring), "<nil>")
		paths[season] = project.Path
		p.project.Store(project.Path)
		p.call("docs", `"query":"pears"`)
	}
	if _, err := p.rt.AwaitInit().Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	for season, path := range paths {
		p.project.Store(path)
		contains(t, p.call("docs", `"query":"pears"`), "Pears in "+season)
	}
}

func TestKeysThatNeedARestart(t *testing.T) {
	t.Setenv("OLD_KEY", "1")
	t.Setenv("NEW_KEY", "1")
	const (
		old    = "connections.old = { type = 'api_key', from_env = 'OLD_KEY' }\n"
		notify = "notify = [{ command = ['true'] }]\n"
	)
	started := mustLoad(t, write(t, old+notify))
	for text, want := range map[string]string{
		"# moved\n" + notify + old + "builtins = ['echo']\ndeclared_tools_limit = 1\nsecret_store = 'file'\n" + head: "[]",
		old + notify + "work_limit = 1\nlimits.output = 5\nredirect_port = 9":                                        "[work_limit redirect_port limits.output]",
		old + "notify = [{ command = ['true'], on = 'question' }]":                                                   "[notify]",
		notify: "[]",
		notify + "connections.new = { type = 'api_key', from_env = 'UNSET_KEY' }":                 "[]",
		notify + "connections.new = { type = 'api_key', from_env = 'NEW_KEY', share_env = true }": "[]",
		notify + "connections.old = { type = 'api_key', from_env = 'OLD_KEY', share_env = true }": "[connections.old.share_env]",
		notify + "connections.new = { type = 'api_key', from_env = 'NEW_KEY' }":                   "[connections.new.from_env (a running Codex has inherited NEW_KEY)]",
	} {
		save(t, started.Path, text)
		expect(t, mustLoad(t, started.Path).NeedsRestart(started), want)
	}
}
