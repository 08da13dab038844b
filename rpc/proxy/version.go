package proxy

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// codexVersion is the N of Codex's version 0.N. It is 0 if Codex is of a later series,
// or has not said. Such a Codex is taken to have all that the tested one has.
type codexVersion int

// The oldest tested versions that have a feature. A version between two tested ones gets
// what works with the older of them.
const (
	// No older Codex has been tried.
	reportsStepsSince codexVersion = 142
	// Codex 0.142.5 refuses a whole result if it holds a sound.
	takesSoundsSince codexVersion = 159
	// Codex 0.142.5 ignores a toolOutput and says nothing, and 0.159.3 cannot retain one.
	testedVersion codexVersion = 177
)

// versionIn reads Codex's version from its answer to initialize.
func versionIn(response wire.Frame) (version codexVersion, known bool) {
	userAgent := valueAt[string](response.Line, "result", "userAgent")
	match := regexp.MustCompile(`/(\d+)\.(\d+)\.\d+\S* \(`).FindStringSubmatch(userAgent)
	if match == nil {
		return 0, false
	}
	minor, err := strconv.Atoi(match[2])
	if err != nil || match[1] != "0" {
		return 0, true
	}
	return codexVersion(minor), true
}

func (v codexVersion) before(other codexVersion) bool { return v != 0 && v < other }

// lacksToolOutput reports whether Codex is too old to be sent a toolOutput.
func (v codexVersion) lacksToolOutput() bool { return v.before(testedVersion) }

// fit returns the items of a result that Codex can take. If it leaves one out, a note
// says so. The note comes first, since Codex drops the last items of a long result.
func (v codexVersion) fit(items []protocol.ContentItem) []protocol.ContentItem {
	if !v.losesSounds(items) {
		return items
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(items), isSound), 0, protocol.TextItem(noSoundNote))
}

const noSoundNote = "[The result's audio is left out, since this version of Codex cannot take any.]\n"

func (v codexVersion) losesSounds(items []protocol.ContentItem) bool {
	return v.before(takesSoundsSince) && slices.ContainsFunc(items, isSound)
}

func isSound(item protocol.ContentItem) bool { return item.Type == protocol.InputAudio }
