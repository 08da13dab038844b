package proxy

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
)

// A thread's config may spell a path as nested tables or as one dotted key.
const (
	keyFeatures   = "features"
	keyCodeMode   = "code_mode"
	keyDirectOnly = "direct_only_tool_namespaces"
	keyEnabled    = "enabled"

	dottedCodeMode   = keyFeatures + "." + keyCodeMode
	dottedDirectOnly = dottedCodeMode + "." + keyDirectOnly
	dottedEnabled    = dottedCodeMode + "." + keyEnabled
)

type configReadParams struct {
	Cwd string `json:"cwd,omitempty"`
}

type configReadResult struct {
	Config struct {
		Features struct {
			CodeMode jsontext.Value `json:"code_mode"`
		} `json:"features"`
	} `json:"config"`
}

// codeModeTable reads features.code_mode, which is a switch or a table.
func codeModeTable(raw jsontext.Value) (object, bool) {
	if isSwitch(raw) {
		return object{keyEnabled: raw}, true
	}
	return objectOf(raw)
}

func isSwitch(raw jsontext.Value) bool { return raw.Kind() == 't' || raw.Kind() == 'f' }

// addDirectOnly adds namespaces to the direct-only list that the thread would
// have had: the client's, or else that of user, which is features.code_mode in
// the user's config.
//
// Codex applies a config's keys in no fixed order, and each replaces what is
// under it. So the list goes into every table of the client's that is on its
// path, and is a dotted key only if there is none or the client's is one.
func addDirectOnly(config object, user jsontext.Value, namespaces []string) bool {
	features, ok := objectOf(config[keyFeatures])
	nested, nestedOK := codeModeTable(features[keyCodeMode])
	dotted, dottedOK := codeModeTable(config[dottedCodeMode])
	if !ok || !nestedOK || !dottedOK {
		return false
	}
	own, _ := codeModeTable(user)
	list, ok := extendList(firstPresent(config[dottedDirectOnly], dotted[keyDirectOnly], nested[keyDirectOnly], own[keyDirectOnly]), namespaces)
	if !ok {
		return false
	}
	// A table takes the place of the user's switch, so it must carry it on.
	enabled := firstPresent(config[dottedEnabled], dotted[keyEnabled], nested[keyEnabled])
	if enabled == nil && isSwitch(user) {
		enabled = user
	}
	fill := func(table object, listKey, enabledKey string) jsontext.Value {
		if table[listKey] = list; enabled != nil && absent(table[enabledKey]) {
			table[enabledKey] = enabled
		}
		return lenient.Encode(table)
	}
	hasNested, hasDotted := !absent(config[keyFeatures]), !absent(config[dottedCodeMode])
	if hasNested {
		features[keyCodeMode] = fill(nested, keyDirectOnly, keyEnabled)
		config[keyFeatures] = lenient.Encode(features)
	}
	if hasDotted {
		config[dottedCodeMode] = fill(dotted, keyDirectOnly, keyEnabled)
	}
	if !hasNested && !hasDotted || config[dottedDirectOnly] != nil {
		fill(config, dottedDirectOnly, dottedEnabled)
	}
	return true
}

func firstPresent(values ...jsontext.Value) jsontext.Value {
	for _, value := range values {
		if !absent(value) {
			return value
		}
	}
	return nil
}

func extendList(raw jsontext.Value, names []string) (jsontext.Value, bool) {
	list, err := lenient.Decode[[]string](raw)
	if raw != nil && err != nil {
		return nil, false
	}
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return lenient.Encode(list), true
}
