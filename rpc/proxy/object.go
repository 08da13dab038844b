package proxy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// object is a JSON object that is edited. The members that are not touched keep
// their bytes.
type object map[string]jsontext.Value

// objectOf reads an object. Null, or nothing, is an empty one.
func objectOf(raw jsontext.Value) (object, bool) {
	if absent(raw) {
		return object{}, true
	}
	o, err := lenient.Decode[object](raw)
	return o, err == nil
}

func absent(raw jsontext.Value) bool { return len(raw) == 0 || raw.Kind() == 'n' }

// edit changes the object under a name. It leaves a value of another kind for
// Codex to refuse, and reports whether anything changed.
func (o object) edit(name string, change func(object) bool) bool {
	inner, ok := objectOf(o[name])
	if !ok || !change(inner) {
		return false
	}
	o[name] = lenient.Encode(inner)
	return true
}

// editParams returns the frame's line with its params changed, or as it came if
// change reports false.
func editParams(f wire.Frame, change func(params object) bool) []byte {
	o, ok := objectOf(f.Line)
	if !ok || !o.edit("params", change) {
		return f.Line
	}
	return append(lenient.Encode(o), '\n')
}
