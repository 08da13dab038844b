package console

import (
	"io"
	"os"
	"testing"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestChoicesAreShownAndTaken(t *testing.T) {
	const titled = `[{"const":"r","title":"Red"},{"const":"b","title":"Blue"}]`
	for _, c := range []struct{ schema, shown, typed, value string }{
		{`{"type":"string","oneOf":` + titled + `}`, `f ("r" for Red or "b" for Blue)`, "blue", `"b"`},
		{`{"enum":["1",1],"enumNames":["One"]}`, `f ("1" for One or 1)`, "1", `"1"`},
		{`{"type":"array","items":{"anyOf":` + titled + `}}`, `f (any of "r" for Red, "b" for Blue; with commas between)`, "r, Blue, x", `["r","b","x"]`},
		{`{"type":"array","items":{"enum":["a,b"]}}`, `f (any of "a,b"; with commas between)`, `["a,b"]`, `["a,b"]`},
		{`{"anyOf":[{"const":1},{"type":"object"}]}`, `f`, `{}`, `{}`},
	} {
		field := Fields([]byte(`{"required":["f"],"properties":{"f":` + c.schema + `}}`))[0]
		if shown, value := field.describe(), string(field.value(c.typed)); shown != c.shown || value != c.value {
			t.Errorf("%s is shown as %s, and gives %s", c.schema, shown, value)
		}
	}
}

func TestConfirmationTakesYesOrNo(t *testing.T) {
	question := protocol.Interaction{Kind: protocol.KindForm, Schema: []byte(`{"type":"object","properties":{}}`)}
	for typed, want := range map[string]string{"yes": "submit{}", "no": "deny", "always": ""} {
		in, keys, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(keys, typed+"\n")
		answer, _ := NewPrompter(in, io.Discard, "skip").read(t.Context(), question)
		if got := string(answer.Action) + string(answer.Value); got != want {
			t.Errorf("%s gives %q", typed, got)
		}
		_, _ = in.Close(), keys.Close()
	}
}
