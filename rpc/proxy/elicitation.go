package proxy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/rpc/internal/elicit"
)

type elicitationParams struct {
	ThreadID        string         `json:"threadId"`
	TurnID          string         `json:"turnId"`
	ServerName      string         `json:"serverName"`
	Mode            string         `json:"mode"`
	Meta            jsontext.Value `json:"_meta"`
	Message         string         `json:"message"`
	RequestedSchema elicit.Schema  `json:"requestedSchema"`
}

func elicitationOf(p *prompt) elicitationParams {
	return elicitationParams{
		ThreadID: p.ThreadID, TurnID: p.TurnID, ServerName: "toolsidecar", Mode: "form",
		Message: p.page.text, RequestedSchema: p.form.Schema,
	}
}
