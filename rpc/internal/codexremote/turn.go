package codexremote

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const methodTurnStart = "turn/start"

type turnParams struct {
	Input        []jsontext.Value `json:"input"`
	Roots        []string         `json:"runtimeWorkspaceRoots,omitzero"`
	OutputSchema jsontext.Value   `json:"outputSchema,omitzero"`
	CyberProgram *string          `json:"cyberAccessProgram,omitzero"`
	Rest         jsontext.Value   `json:",embed"` //nolint:staticcheck // It does not know this option.
}

type localImage struct {
	Type string `json:"type"`
	Path string `json:"path"`
}

// completeTurn adds the images, the output schema and any new workspace roots to the client's turn/start.
func (p *Plan) completeTurn(f wire.Frame, roots []string) (wire.Message, error) {
	request, err := wire.Decode[struct {
		Params turnParams `json:"params"`
	}](f.Line)
	params := request.Params
	var input []jsontext.Value
	for _, path := range p.images {
		input = append(input, wire.Encode(localImage{Type: "localImage", Path: path}))
	}
	params.Input = append(input, params.Input...)
	params.OutputSchema = p.schema
	params.Roots = roots
	programs := map[string]string{
		"standard":      "standard",
		"daybreak_blue": "daybreakBlue",
		"daybreak_red":  "daybreakRed",
	}
	if program, ok := programs[p.job.CyberProgram]; ok {
		params.CyberProgram = &program
	}
	return wire.Message{ID: f.ID, Method: f.Method, Params: wire.Encode(params)}, err
}
