//go:build unix

package images

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

func TestDefaults(t *testing.T) {
	m := newMachine(t, "")
	h := m.open()
	got := h.make(generate, cat)
	m.same(got.pictures, [][]byte{png(1)})
	m.same(got.text, fmt.Sprintf(`{"provider":"openai","model":"gpt-image-2.6-flare","prompt":"a cat","count":1,"source":"generate_image","images":[`+
		`{"index":1,"artifact_id":%q,"session_file":null,"filename":"generated-image.png","media_type":"image/png","size_bytes":%d,"revised_prompt":null}]}`,
		got.Images[0].ArtifactID, len(png(1))))
	m.same(m.api.Requests()[0].Fields, "map[background:auto model:gpt-image-2.6-flare n:1 output_format:png partial_images:1 prompt:a cat quality:medium size:auto stream:true]")
	m.same(h.progress(), "[Generating the image. Partial image 1 has arrived.]")
	m.same(m.files("work"), "[]")
}

func TestOnlyASingleImageIsStreamed(t *testing.T) {
	for partials, messages := range map[int]int{0: 0, 3: 4} {
		t.Run(fmt.Sprint(partials), func(t *testing.T) {
			m := newMachine(t, fmt.Sprintf("partial_images = %d\nmodel = 'gpt-image-2.6-sunburst'\ndefault_quality = 'low'", partials))
			h := m.open()
			h.make(generate, cat)
			m.same(len(h.progress()), messages)
			m.has(h.make(generate, `{"prompt":"cats","count":2.0}`).text, `"count":2`, `"index":2`, `"revised_prompt":"revised 2"`)
			m.same(len(h.progress()), 0)
			single, batch := m.api.Requests()[0].Fields, m.api.Requests()[1].Fields
			m.same(single["stream"] == "true", partials > 0)
			m.same(batch["stream"]+batch["partial_images"]+batch["model"]+" "+batch["quality"], "gpt-image-2.6-sunburst low")
		})
	}
}

func TestAllIsCheckedBeforeAnyRequest(t *testing.T) {
	m := newMachine(t, "")
	m.ok(os.Mkdir(m.home+"/outside", 0o700))
	m.write("outside/a.png", png(1))
	m.write("work/text.png", []byte("not an image"))
	m.write("work/large.png", png(1))
	m.ok(os.Truncate(m.work+"/large.png", 50<<20))
	m.ok(syscall.Mkfifo(m.work+"/pipe.png", 0o600))
	for link, target := range map[string]string{"up": "../outside", "absolute": m.home + "/outside", "link.png": "../outside/a.png", "dangling": "../outside/new"} {
		m.ok(os.Symlink(target, m.work+"/"+link))
	}
	h := m.open()
	refused := func(tool, field string, values ...string) {
		t.Helper()
		for _, value := range values {
			arguments := fmt.Sprintf(`{"prompt":"p","format":"jpeg","save_to_session_fs":true,%q:%s}`, field, value)
			if field == "prompt" || field == "format" {
				arguments = strings.Replace(arguments, fmt.Sprintf(`%q:"%s",`, field, map[string]string{"prompt": "p", "format": "jpeg"}[field]), "", 1)
			}
			m.has(h.failure(h.fresh(), tool, arguments), "Invalid arguments", field)
		}
	}
	refused(generate, "prompt", `""`, `" \n"`, `"`+strings.Repeat("ї", 32001)+`"`)
	refused(generate, "size", `"big"`, `"1000x1000"`, `1024`)
	refused(generate, "quality", `"hd"`)
	refused(generate, "background", `"transparent"`, `"red"`)
	refused(generate, "format", `"gif"`)
	refused(generate, "count", `0`, `11`, `1.5`)
	refused(generate, "style", `"vivid"`)
	refused(generate, "image_id", `"art_1"`)
	refused(generate, "filename_prefix", `""`, `".."`, `"../a"`, `"a/b"`, `"a\\b"`, `"a\u0000"`, `"`+strings.Repeat("a", 201)+`"`)
	refused(generate, "output_dir", `".."`, `"~"`, `"~/Pictures"`, `"a/../../outside"`, `"`+m.home+`/outside"`, `"up"`, `"up/new/deep"`, `"absolute"`, `"dangling"`, `"a\u0000"`)
	refused(edit, "path", `""`, `"../outside/a.png"`, `"`+m.home+`/outside/a.png"`, `"up/a.png"`, `"link.png"`, `"text.png"`, `"large.png"`, `"pipe.png"`, `"."`, `"none.png"`)
	refused(edit, "image_id", `""`, `"art_none"`, `"../state.db"`)
	m.has(h.failure(h.fresh(), edit, `{"prompt":"p","path":"link.png"}`), "leads outside the working folder")
	m.has(h.failure(h.fresh(), edit, `{"prompt":"p","path":"art_abc"}`), "goes in image_id")
	m.posts(0)
	m.same(m.files("outside"), "[a.png]")
	h.make(generate, `{"prompt":%q}`, strings.Repeat("ї", 32000))
}

func TestFilesTakeTheNextFreeName(t *testing.T) {
	m := newMachine(t, "")
	h := m.open()
	save := func(more string) (paths []string) {
		got := h.make(generate, `{"prompt":"p","save_to_session_fs":true%s}`, more)
		for i, image := range got.Images {
			m.same(m.read("work/"+image.SessionFile), got.pictures[i])
			m.same(strings.HasSuffix("/"+image.SessionFile, "/"+image.Filename), true)
			paths = append(paths, image.SessionFile)
		}
		return paths
	}
	m.same(save(""), "[.outputs/images/generated-image.png]")
	m.same(save(""), "[.outputs/images/generated-image-2.png]")
	m.same(save(`,"count":2`), "[.outputs/images/generated-image-1.png .outputs/images/generated-image-3.png]")
	m.same(save(`,"format":"jpeg","output_dir":"`+m.work+`/a b","filename_prefix":"кіт"`), "[a b/кіт.jpg]")
	m.same(save(`,"output_dir":"","filename_prefix":"cat.PNG"`), "[.outputs/images/cat.png]")
	m.ok(os.Symlink("../outside.webp", m.work+"/x.webp"))
	m.same(save(`,"format":"webp","output_dir":".","filename_prefix":"x"`), "[x-2.webp]")
	_, err := os.Lstat(m.home + "/outside.webp")
	m.same(os.IsNotExist(err), true)
}

func TestImagesOutliveAFailedSave(t *testing.T) {
	m := newMachine(t, "")
	m.write("state.db-content", nil)
	m.ok(os.Mkdir(m.home+"/outside", 0o700))
	m.api.Next(func(w http.ResponseWriter, r standin.Request) {
		_ = os.Symlink("../outside", m.work+"/.outputs") // after the checks
		standin.Succeed(w, r)
	})
	h := m.open()
	got := h.make(generate, `{"prompt":"p","count":2,"save_to_session_fs":true}`)
	m.same(got.pictures, [][]byte{png(1), png(2)})
	m.has(got.text, `"artifact_id":null,"session_file":null,"filename":"generated-image-2.png"`, "Image 1 could not be saved to .outputs/images", "Image 2 could not be saved as an artifact")
	m.same(m.files("outside"), "[]")
}

func TestArtifactsOutliveTheProcess(t *testing.T) {
	m := newMachine(t, "")
	m.has(m.run(0, "artifacts"), "No artifacts")
	h := m.open()
	id := h.unpack(h.result(h.start("t/kept", generate, cat))).Images[0].ArtifactID
	const unkept = `{"prompt":"cats","count":2,"persist_artifact":false}`
	m.same(h.unpack(h.result(h.start("t/unkept", generate, unkept))).Images[1].ArtifactID, "")
	h.Close()

	m.has(m.run(0, "artifacts"), id, "generated-image.png", "gpt-image-2.6-flare", "a cat")
	m.same(len(decode[[]object]([]byte(m.run(0, "artifacts", "list", "--json")))), 1)
	m.has(m.run(0, "artifacts", "--agent", "other"), "No artifacts")
	m.run(0, "artifacts", "export", id)
	m.same(m.read("generated-image.png"), png(1))
	m.has(m.run(1, "artifacts", "export", id, "config.toml"), "exists")
	m.same([]byte(m.run(0, "artifacts", "export", id, "-")), png(1))

	m.write("work/photo.png", standin.Picture("jpeg", 7))
	h = m.open()
	m.has(h.make(edit, `{"prompt":"a hat","image_id":%q,"path":"photo.png"}`, id).text, `"source":"edit_image"`, "edited-image.png")
	m.same(m.api.Requests()[2].Images, []standin.Upload{
		{Field: "image[]", MediaType: "image/png", Data: png(1)}, {Field: "image[]", MediaType: "image/jpeg", Data: standin.Picture("jpeg", 7)},
	})

	m.has(m.run(1, "artifacts", "rm", id, "art_none"), "there is no artifact", "none was removed")
	m.has(m.run(1, "artifacts", "export", id, "new/"), "there is no folder")
	m.run(0, "artifacts", "rm", id)
	m.has(h.failure(h.fresh(), edit, `{"prompt":"p","image_id":"`+id+`"}`), "there is no artifact")
	m.same(h.unpack(h.result(h.start("t/kept", generate, cat))).pictures, [][]byte{png(1)})
	m.same(h.unpack(h.result(h.start("t/unkept", generate, unkept))).pictures, [][]byte{png(1), png(2)})
	m.posts(3)
}

func TestToolsetDescribesItself(t *testing.T) {
	m := newMachine(t, "defer = true\nresumable = true\n[tools.date]\ntype = 'command'\ncommand = ['date']\n[connections.k]\ntype = 'api_key'")
	h := m.serve()
	type toolset struct {
		Name, Locale, DisplayName, Description, Category, Icon, Instructions string
		Tools                                                                []struct{ Name, DisplayName string }
		ConfigSchema                                                         struct{ Properties map[string]object }
		UIHints                                                              []struct{ Key, Widget string }
	}
	list := func(locale string) []toolset {
		return decode[struct{ Toolsets []toolset }](h.request("toolsets/list", object{"locale": locale})).Toolsets
	}
	for _, set := range list("uk") {
		m.same(set.Description != "" && set.Category != "" && set.Icon != "" && len(set.Tools) > 0 && len(set.UIHints) > 0, true)
		m.same(len(set.UIHints), len(set.ConfigSchema.Properties))
		for _, hint := range set.UIHints {
			m.same(set.ConfigSchema.Properties[hint.Key]["title"] != nil, true)
		}
	}
	m.same(list("uk")[0].Locale+" "+list("uk")[0].Name, "en command")
	m.same(list("")[0].ConfigSchema.Properties["output"]["default"], "text")
	english, ukrainian := list("")[2], list("uk-UA")[2]
	m.same(list("fr")[2], english)
	m.same(english.Tools, "[{edit_image Edit image} {generate_image Generate image}]")
	m.same(ukrainian.Tools, "[{edit_image Редагувати зображення} {generate_image Створити зображення}]")
	m.same(ukrainian.ConfigSchema.Properties["model"]["title"], "Модель")
	m.same(ukrainian.ConfigSchema.Properties["partial_images"]["default"], 1)

	declared := h.declare("t", nil)
	m.has(decode[struct{ Instructions string }]([]byte(declared)).Instructions, english.Instructions, "artifact_id")
	m.same(strings.Contains(declared, "deferLoading"), false)
	m.has(m.run(0, "check"), "never deferred", "never repeated")
}

func TestMCPHandshakeCarriesTheUsageNote(t *testing.T) {
	h := newMachine(t, "").launch("mcp")
	hello := h.request("initialize", object{"protocolVersion": "2025-11-25", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}})
	h.has(decode[struct{ Instructions string }](hello).Instructions, "wait for a person", "pass its artifact_id as image_id")
}

func TestAMissingFileIsExplained(t *testing.T) {
	m := newMachine(t, "")
	m.write("work/file", nil)
	h := m.open()
	m.has(h.make(generate, `{"prompt":"p","output_dir":"pics"}`).text, "save_to_session_fs is false", "artifacts export")
	for _, dir := range []string{"file", "file/below"} {
		m.has(h.make(generate, `{"prompt":"p","save_to_session_fs":true,"output_dir":%q}`, dir).text, "a file stands where", "artifacts export")
	}
}

func TestNobodyApprovesACallThatCannotRun(t *testing.T) {
	m := newMachine(t, "approval = true")
	h := m.open()
	m.has(h.failure("t/a", edit, `{"prompt":"p","path":"none.png"}`), "path: none.png: no such file")
	m.has(h.failure("t/b", edit, `{"prompt":"p","image_id":"art_none"}`), "there is no artifact")
	h.declare("address", object{"OPENAI_BASE_URL": m.api.URL})
	h.authFailure("address/a", "connection_value_missing")
	h.declare("endpoint", object{"OPENAI_API_KEY": threadKey, "OPENAI_BASE_URL": m.api.URL + "/images/generations"})
	m.has(h.failure("endpoint/a", generate, cat), "must end before /images/")
	m.same(len(h.unread), 0)
	m.posts(0)
}
