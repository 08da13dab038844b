package program

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Trial is one run of a program outside a runtime. Its zero limits are the defaults.
type Trial struct {
	Config
	Helper    []string
	Code      string
	Tools     []string
	MaxRecord int
}

func (trial Trial) Run(ctx context.Context, t *testing.T, p parent) (dyntools.Result, error) {
	keeper := procgroup.New()
	defer func() {
		if err := keeper.Close(); err != nil {
			t.Error(err)
		}
	}()
	r := newRunner(trial.Config, trial.Helper, keeper)
	if trial.MaxRecord > 0 {
		r.maxRecord = trial.MaxRecord
	}
	var tools []protocol.Tool
	for _, name := range trial.Tools {
		tools = append(tools, protocol.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	r.link(tools)
	arguments, _ := json.Marshal(map[string]string{"code": trial.Code})
	return r.runFor(ctx, &dyntools.Call{Arguments: arguments}, p)
}

// BegunIn returns the record of a program that began in a time zone, and has done nothing yet.
func BegunIn(zone string) [][]byte {
	data, _ := json.Marshal(setup{Seed: 1, Zone: zone})
	return [][]byte{new(position).seal(appendEntry(nil, entry{kind: setupEntry, data: data}))}
}
