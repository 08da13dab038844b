package dyntools_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

var picture, sound = bytes.Repeat([]byte("picture "), 1<<17), bytes.Repeat([]byte("sound "), 1<<17)

// studio keeps its picture as an artifact, and returns it with a sound and an icon.
func studio() *dyntools.Tool {
	return dyntools.Func("studio", "", func(_ context.Context, call *dyntools.Call, _ none) (dyntools.Result, error) {
		a, err := call.SaveArtifact(protocol.Artifact{Filename: "a.png", MediaType: "image/png", Metadata: map[string]string{"prompt": "a hunter2 cat"}}, picture)
		return dyntools.Result{Content: []dyntools.Content{
			{Text: a.ID}, {MediaType: "image/png", Data: picture}, {MediaType: "image/gif", Data: []byte("icon")}, {MediaType: "audio/wav", Data: sound},
		}}, err
	})
}

func wantMedia(t *testing.T, items []protocol.ContentItem) {
	t.Helper()
	items = items[len(items)-3:]
	equal(t, items[0].ImageURL == "data:image/png;base64,"+base64.StdEncoding.EncodeToString(picture), true)
	equal(t, items[1].ImageURL, "data:image/gif;base64,aWNvbg==")
	equal(t, items[2].AudioURL == "data:audio/wav;base64,"+base64.StdEncoding.EncodeToString(sound), true)
}

func contentFiles(state string) []string {
	files, _ := filepath.Glob(state + "-content/[0-9a-f]*")
	return files
}

func TestJournalRefersToLargeContent(t *testing.T) {
	options := dyntools.Options{State: statePath(t), Secrets: &dyntools.Secrets{}}
	options.Secrets.Add("hunter2")
	h := newHost(t, options, studio())
	first := h.call("t/1/a", "studio", "{}")
	wantMedia(t, first.ContentItems)
	is(t, h.Close(), nil)
	database, err := os.ReadFile(options.State)
	is(t, err, nil)
	equal(t, len(database) < len(sound)/2, true)
	equal(t, len(contentFiles(options.State)), 2) // the artifact and the row share one

	h = newHost(t, options, studio())
	a, data, err := h.ReadArtifact(first.Text())
	is(t, err, nil)
	equal(t, bytes.Equal(data, picture), true)
	equal(t, a.Metadata["prompt"]+" "+a.Tool+" "+a.ThreadID, "a [masked] cat studio t")
	is(t, h.RemoveArtifacts(t.Context(), a.ID, "art_none"), protocol.NotFound)
	is(t, h.RemoveArtifacts(t.Context(), a.ID, a.ID), nil)
	_, _, err = h.ReadArtifact(a.ID)
	is(t, err, protocol.NotFound)

	again := h.call("t/1/a", "studio", "{}")
	equal(t, again.Text(), a.ID)
	wantMedia(t, again.ContentItems)
	contains(t, wait(t, h.Calls(protocol.CallListParams{})).Calls[0].Result.Text(), "[image/png in ", "[audio/wav in ")

	for _, file := range contentFiles(options.State) {
		is(t, os.WriteFile(file, []byte("other"), 0o600), nil)
	}
	contains(t, h.call("t/1/a", "studio", "{}").Text(), "image/png content can no longer be read", "is damaged")
	h.idle()
}

func TestUndeliveredMediaIsTakenOver(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	h := newHost(t, options, studio())
	for _, place := range []string{"t/1/a", "u/1/a"} {
		h.Submit(params(place, "studio", "{}"), func(_ protocol.CallResult, receipt dyntools.Receipt, _ error) {
			receipt.Undelivered()
			h.events <- none{}
		})
		next[none](h)
	}
	is(t, h.Close(), nil)

	h = newHost(t, options, studio())
	wait(t, h.Declare(protocol.DeclareParams{ThreadID: "t"}))
	wantMedia(t, next[protocol.Completed](h).Result.ContentItems)
	retry := h.call("u/2/b", "studio", "{}")
	contains(t, retry.Text(), "an earlier call")
	wantMedia(t, retry.ContentItems)
	h.idle()
}

func TestRowTakesContentThatNoFileCan(t *testing.T) {
	options := dyntools.Options{State: statePath(t)}
	is(t, os.WriteFile(options.State+"-content", nil, 0o600), nil)
	h := newHost(t, options, dyntools.Func("draw", "", func(context.Context, *dyntools.Call, none) (dyntools.Result, error) {
		return dyntools.Media("image/png", picture), nil
	}))
	for range 2 {
		equal(t, len(h.call("t/1/a", "draw", "{}").ContentItems[0].ImageURL) > len(picture), true)
	}
}

func TestStoppedCallStillSavesItsArtifact(t *testing.T) {
	started := make(chan none)
	h := newHost(t, dyntools.Options{}, tool("late", func(ctx context.Context, call *dyntools.Call) (string, error) {
		close(started)
		<-ctx.Done()
		a, err := call.SaveArtifact(protocol.Artifact{}, picture)
		return a.ID, err
	}))
	h.send("t/1/a", "late", "{}")
	receive(t, started)
	wait(t, h.Interrupt("t", "1"))
	is(t, next[reply](h).err, protocol.Fenced)
	kept, err := h.Artifacts("t")
	is(t, err, nil)
	equal(t, len(kept), 1)
}

func TestEmptyIDNamesNoArtifact(t *testing.T) {
	_, _, err := newHost(t, dyntools.Options{}).ReadArtifact("")
	is(t, err, protocol.NotFound)
}
