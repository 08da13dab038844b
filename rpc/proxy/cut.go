package proxy

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// Codex cuts the middle out of a result that has more bytes than these.
const (
	unknownModelCut = 12_000
	knownModelCut   = 48_000
	// maxToolOutput is about the size past which Codex refuses a toolOutput.
	maxToolOutput = 1_000_000
	// cutMargin allows for what Codex puts around a result, and for its rounding.
	cutMargin = 200
)

// Keys of Codex's config that move the cut.
const (
	keyTokenLimit = "tool_output_token_limit"
	keyCatalog    = "model_catalog_json"
)

// cutConfig is what a thread's config says of the cut.
type cutConfig struct {
	// tokens is tool_output_token_limit, or nil.
	tokens *int
	// stockModels says that the config was read, and leaves Codex's models as they are.
	stockModels bool
}

// cutConfigOf reads the user's config, and the client's for the thread, which overrides it.
func cutConfigOf(user, client jsontext.Value) cutConfig {
	setting := func(key string) jsontext.Value {
		return firstPresent(valueAt[jsontext.Value](client, key), valueAt[jsontext.Value](user, key))
	}
	return cutConfig{
		tokens:      valueAt[*int](setting(keyTokenLimit)),
		stockModels: !absent(user) && setting(keyCatalog) == nil,
	}
}

// cutSizeLocked returns how many bytes of a result are sure to reach a thread's model.
func (s *session) cutSizeLocked(t *thread) int {
	size := unknownModelCut
	switch {
	case t.cut.tokens != nil:
		size = max(0, min(*t.cut.tokens, maxToolOutput)) * 48 / 10
	case t.cut.stockModels && slices.Contains(s.models, t.current.Model) && slices.Contains(s.models, t.next.Model):
		size = knownModelCut
	}
	return max(1, size-cutMargin)
}

// listModelsLocked asks Codex, once, which models it knows. Until it has answered, none counts as known.
func (s *session) listModelsLocked() {
	if s.models != nil || s.version.lacksToolOutput() {
		return
	}
	s.models = []string{}
	s.requestLocked(methodModelList, members{"includeHidden": true}, func(response wire.Frame) {
		type model struct {
			Name string `json:"model"`
		}
		for _, m := range valueAt[[]model](response.Line, "result", "data") {
			s.models = append(s.models, m.Name)
		}
	})
}

// noteCut has a result that Codex will cut begin with its size and id. A script's stays as
// it is, since the script gets all of it and may be about to parse it.
func (c *call) noteCut(result protocol.CallResult) protocol.CallResult {
	if result.Kept == nil || c.inScript() || len(result.Text()) <= c.cutSize {
		return result
	}
	return result.NoteCut()
}

// noReaderNote corrects the line of a kept output in a thread that cannot follow its advice.
const noReaderNote = "[This thread lacks " + protocol.ToolReadOutput +
	". The user can print the output with `toolsidecar output ID`.]\n"

// lacksReader reports whether a thread is known to have begun without read_output.
func (t *thread) lacksReader() bool {
	return t.tools != nil && !slices.Contains(t.tools, protocol.ToolReadOutput)
}

// withNoReaderNote adds noReaderNote after the first line of a kept output that a text has.
func withNoReaderNote(text string, kept *protocol.KeptOutput) string {
	if kept == nil || kept.ID == "" {
		return text
	}
	return strings.Replace(text, kept.Line(), kept.Line()+noReaderNote, 1)
}

// noteNoReader is [withNoReaderNote] for a result.
func noteNoReader(result protocol.CallResult) protocol.CallResult {
	result.ErrorMessage = withNoReaderNote(result.ErrorMessage, result.Kept)
	if items := result.ContentItems; len(items) > 0 && items[0].Text != nil {
		result.ContentItems = slices.Clone(items)
		result.ContentItems[0] = protocol.TextItem(withNoReaderNote(*items[0].Text, result.Kept))
	}
	return result
}
