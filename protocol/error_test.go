package protocol

import (
	"errors"
	"fmt"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
)

func TestCodes(t *testing.T) {
	for name, code := range map[Kind]int{
		"parse": -32700, "invalid_request": -32600, "unknown_method": -32601, "invalid_input": -32602, "unknown_tool": -32602,
		"internal": -32603, "fenced": -32800, "busy": -32001, "detached": -32002, "timeout": -32003, "not_found": -32004,
		"conflict": -32009, "too_large": -32013,
	} {
		onTheWire(t, Errorf(name, "no"), fmt.Sprintf(`{"code":%d,"message":"no","data":{"kind":"%s"}}`, code, name))
	}
}

func TestKindSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("calling: %w", Errorf(Busy, "no"))
	if !errors.Is(err, Busy) || errors.Is(err, Fenced) || AsError(err).Data.Kind != Busy {
		t.Errorf("%v is not busy alone", err)
	}
}

func TestJoin(t *testing.T) {
	if err := Join(nil, nil); err != nil {
		t.Errorf("got %v from no error", err)
	}
	first := Errorf(Timeout, "100%% late")
	err := Join(nil, first, Join(errors.New("disk"), Errorf(Busy, "held")))
	onTheWire(t, err, `{"code":-32003,"message":"100% late","data":{"kind":"timeout","also":[{"kind":"internal","message":"disk"},{"kind":"busy","message":"held"}]}}`)
	if want := "100% late; also: disk; also: held"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	onTheWire(t, Join(first), `{"code":-32003,"message":"100% late","data":{"kind":"timeout"}}`)
}

func onTheWire(t *testing.T, err error, want string) {
	t.Helper()
	if got, err := jsonv2.Marshal(AsError(err)); err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
