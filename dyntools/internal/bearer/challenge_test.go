package bearer

import (
	"net/http"
	"testing"
)

func TestEmptyValueHidesNoOther(t *testing.T) {
	for _, line := range []string{
		`Bearer realm="", scope="read"`, `Bearer scope="read", realm=""`, `Bearer scope="read", realm="", Basic realm="x"`,
		`Basic realm="", Bearer scope="read"`, `Basic realm="x", charset="", Bearer scope="read"`, `Bearer realm="" scope="read"`,
	} {
		if got := Challenge(&http.Response{Header: http.Header{"Www-Authenticate": {line}}}); got["scope"] != "read" || got["realm"] != "" {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
