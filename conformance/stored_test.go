//go:build unix

package conformance

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

// Each folder of testdata/stored holds what a release stored before it was
// killed. They stay for good, and are never written again.
var newSample = flag.String("store-sample", "", "add state/ to this `folder`, which has a sample's config")

type sample struct {
	client
	dir string
	env []string
}

// openSample serves a copy of a sample's folder.
func openSample(t *testing.T, from, imagesURL string) sample {
	s := sample{client: client{t: t}, dir: t.TempDir()}
	check(t, os.CopyFS(s.dir, os.DirFS(from)))
	check(t, os.WriteFile(filepath.Join(s.dir, "effects"), nil, 0o600))
	s.env = append(environment(s.dir), "EFFECTS="+filepath.Join(s.dir, "effects"), "OPENAI_API_KEY=not-a-real-key", "OPENAI_BASE_URL="+imagesURL)
	var err error
	s.Process, err = sidecar.Start(s.command("serve"))
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s sample) command(args ...string) *exec.Cmd {
	cmd := exec.Command(sidecar.Binary(s.t), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s sample) run(input string, args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

// until passes over messages before the one that fits.
func (s sample) until(pattern string) captures {
	s.t.Helper()
	for {
		m := s.next()
		if captured, err := match(pattern, m.Line); err == nil {
			return captured
		} else if m.Error != nil || strings.Contains(m.Line, `"success":false`) {
			s.t.Fatalf("%v\nin %.600s", err, m.Line)
		}
	}
}

func (s sample) request(method string, params object) {
	s.t.Helper()
	s.send(method, method, params)
	s.until(`{"id":"` + method + `","result":{}}`)
}

func (s sample) ask(id, thread string) string {
	s.t.Helper()
	s.call(id, thread, "deploy")
	return s.until(`{"method":"interaction/requested","params":{"id":"?ID"}}`)["ID"]
}

// noise returns a PNG that is too large to be kept in the journal.
func noise(t *testing.T) []byte {
	picture := image.NewGray(image.Rect(0, 0, 128, 128))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var encoded bytes.Buffer
	check(t, png.Encode(&encoded, picture))
	return encoded.Bytes()
}

func drawing() object {
	return callParams("t", "u", "drawn", "generate_image", object{"prompt": "noise"})
}

func storeSample(t *testing.T, folder string) {
	listener, err := net.Listen("tcp", "127.0.0.1:47831") // an index belongs to its source's address
	check(t, err)
	api := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			fmt.Fprint(w, "# Harbour\n\nThe lighthouse is lit at dusk.\n")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"data":[{"b64_json":%q}]}`, base64.StdEncoding.EncodeToString(noise(t)))
	})}}
	api.Start()
	defer api.Close()
	s := openSample(t, folder, api.URL)
	s.run("not-a-secret\n", "connect", "service")
	s.run("", "init", "notes")
	all := []string{"ask_user", "deploy", "generate_image", "hang", "keyed", "notes"}
	s.request("thread/declare", object{"threadId": "t", "cwd": "/usr", "tools": all})
	s.request("thread/declare", object{"threadId": "trusting", "cwd": "/usr", "tools": []string{"deploy"}})
	s.request("program/start", object{"threadId": "t", "turnId": "u", "callId": "program"})
	s.send("drawn", "item/tool/call", drawing())
	s.until(`{"id":"drawn","result":{"success":true}}`)
	s.request("interaction/resolve", object{"id": s.ask("done", "trusting"), "action": "submit", "remember": true})
	s.until(`{"id":"done","result":{"success":true}}`)
	s.ask("waiting", "t")
	answered := s.ask("answered", "t")
	s.send("asked", "item/tool/call", callParams("t", "u", "asked", "ask_user", object{"question": "Which région?"}))
	s.until(`{"method":"interaction/requested"}`)
	s.send("cut", "item/tool/call", callParams("t", "u", "cut", "hang", nil))
	s.until(`{"method":"item/tool/progress"}`)
	s.Close()
	s.run("", "answer", answered)
	s.storeLongWork()
	s.storeTeamWork()
	check(t, os.CopyFS(filepath.Join(folder, "state"), os.DirFS(filepath.Join(s.dir, "state"))))
}

func TestStoredSamplesOpenWhole(t *testing.T) {
	t.Parallel()
	if *newSample != "" {
		storeSample(t, *newSample)
	}
	folders, err := filepath.Glob("testdata/stored/*")
	if len(folders) == 0 {
		t.Fatalf("there is no sample (%v)", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			s := openSample(t, folder, "http://127.0.0.1:1")
			s.checkRecords()
			s.checkRepeatIsRefused()
			s.checkCallsGoOn()
			if got := effectsIn(t, s.dir); !slices.Equal(got, []string{"answered", "waiting", "again"}) {
				t.Errorf("the effects are %q", got)
			}
		})
	}
}

func (s sample) checkRecords() {
	s.send(1, "call/list", nil)
	s.expect(`{"result":{"calls":[{"callId":"drawn","state":"completed"},{"callId":"done","state":"completed","approvedBy":"host"},
		{"callId":"waiting","state":"waiting"},{"callId":"answered","state":"ready"},{"callId":"asked","state":"waiting"},{"callId":"cut","state":"unknown"}]}}`)
	s.send(2, "interaction/list", nil)
	s.expect(`{"result":{"interactions":[{"kind":"approval","arguments":{"name":"waiting"},"detached":true},{"kind":"text","title":"Which région?"}]}}`)
	s.send(3, "tool/init/read", object{"tool": "notes"})
	s.expect(`{"result":{"state":"completed","progress":{"documentsProcessed":1}}}`)
	s.send(4, "program/output", object{"threadId": "t", "callId": "program", "status": "completed", "result": ""})
	s.expect(`{"result":{}}`)
	s.send(5, "item/tool/call", callParams("t", "u", "5", "keyed", nil))
	s.expect(`{"result":{"contentItems":[{"text":"12"}]}}`)
	s.send(6, "item/tool/call", callParams("t", "u", "6", "notes", object{"query": "lighthouse"}))
	s.expect(`{"result":{"contentItems":[{"text":"~lit at dusk"}]}}`)

	s.send(7, "item/tool/call", drawing())
	drawn := s.expect(`{"result":{"contentItems":[{"text":"?ABOUT"},{"imageUrl":"?URL"}]}}`)
	data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(drawn["URL"], "data:image/png;base64,"))
	check(s.t, err)
	_, err = png.Decode(bytes.NewReader(data))
	check(s.t, err)
	about, err := match(`{"images":[{"artifact_id":"?ID"}]}`, drawn["ABOUT"])
	check(s.t, err)
	if listed := s.run("", "artifacts", "--json"); !strings.Contains(listed, about["ID"]) || !strings.Contains(listed, "noise") {
		s.t.Errorf("the artifact %s is not in %s", about["ID"], listed)
	}
}

// checkRepeatIsRefused first dates the call that was cut off to just now.
func (s sample) checkRepeatIsRefused() {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.dir, "state", "state.db")+"?_pragma=busy_timeout(30000)")
	check(s.t, err)
	_, err = db.Exec(`UPDATE calls SET moved_at = ? WHERE call_id = 'cut'`, time.Now().UnixMilli())
	check(s.t, errors.Join(err, db.Close()))
	s.send("repeat", "item/tool/call", callParams("t", "later", "repeat", "hang", nil))
	s.expect(`{"result":{"success":false,"contentItems":[{"text":"~did not run: it repeats"}]}}`)
}

// checkCallsGoOn also shows that identities, declarations and what an approval
// rests on are still computed as they were.
func (s sample) checkCallsGoOn() {
	s.call("answered", "t", "deploy")
	s.expect(`{"result":{"contentItems":[{"text":"deployed answered"}]}}`)
	s.request("interaction/resolve", object{"id": s.ask("waiting", "t"), "action": "submit"})
	s.until(`{"result":{"contentItems":[{"text":"deployed waiting"}]}}`)
	s.request("thread/declare", object{"threadId": "trusting"})
	for _, id := range []string{"done", "again"} {
		s.call(id, "trusting", "deploy")
		s.expect(`{"result":{"contentItems":[{"text":"deployed ` + id + `"}]}}`)
	}
}
